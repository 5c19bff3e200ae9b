#include "runtime/schedule.h"

namespace scoria {
namespace {

// A search gives up, with the answer that changes nothing, once it has passed this many steps that use other parts of
// its buffer. Otherwise a loop over the rows of one tensor would take quadratic time.
constexpr int kLongestSearch = 64;

template <class Predicate>
bool anyOperand(const Kernel& kernel, const Predicate& predicate) {
  bool found = false;
  forEachOperand(kernel, [&](const Operand& operand) { found = found || predicate(operand); });
  return found;
}

bool overwrites(const Operand& later, const Operand& earlier) {
  if (later.access != Access::Write || later.buffer != earlier.buffer) return false;
  const Range outer = later.byteSpan();
  const Range inner = earlier.byteSpan();
  const bool solid = outer.end - outer.begin == later.layout.count() * sizeOf(later.dtype);
  return later.sameView(earlier) || (solid && outer.begin <= inner.begin && inner.end <= outer.end);
}

}  // namespace

Schedule::Schedule(std::vector<Step> steps, const BufferSet& lasting) : steps_(steps.size()), lasting_(lasting) {
  phases_.reserve(steps.size());
  for (const Step& step : steps) phases_.push_back(step.phase);
  for (int at = 0; at < size(); ++at) replace(at, std::move(steps[at]));
}

void Schedule::remove(int at) {
  if (!has(at)) return;
  forEachOperand(steps_[at]->kernel, [&](const Operand& operand) {
    users_[operand.buffer].erase(at);
    if (operand.writes()) writers_[operand.buffer].erase(at);
  });
  steps_[at].reset();
}

void Schedule::replace(int at, Step step) {
  remove(at);
  forEachOperand(step.kernel, [&](const Operand& operand) {
    users_[operand.buffer].insert(at);
    if (operand.writes()) writers_[operand.buffer].insert(at);
  });
  steps_[at] = std::move(step);
}

std::vector<Step> Schedule::finish() {
  std::vector<Step> steps;
  steps.reserve(std::ranges::count_if(steps_, [](const auto& step) { return step.has_value(); }));
  for (auto& step : steps_) {
    if (step) steps.push_back(std::move(*step));
  }
  return steps;
}

int Schedule::lastWriter(const Operand& operand, int at) const {
  const auto found = writers_.find(operand.buffer);
  if (found == writers_.end()) return -1;
  const std::set<int>& writers = found->second;
  int passed = 0;
  for (auto writer = std::make_reverse_iterator(writers.lower_bound(at)); writer != writers.rend(); ++writer) {
    const auto writesIt = [&](const Operand& o) { return o.writes() && o.overlaps(operand); };
    if (++passed > kLongestSearch || anyOperand(steps_[*writer]->kernel, writesIt)) return *writer;
  }
  return -1;
}

bool Schedule::isBlocked(const Kernel& kernel, int after, int before) const {
  return anyOperand(kernel, [&](const Operand& mine) {
    const auto& rivals = mine.writes() ? users_ : writers_;
    const auto found = rivals.find(mine.buffer);
    if (found == rivals.end()) return false;
    const std::set<int>& users = found->second;
    int passed = 0;
    const auto conflicts = [&](const Operand& o) { return (o.writes() || mine.writes()) && o.overlaps(mine); };
    for (auto user = users.upper_bound(after); user != users.end() && *user < before; ++user) {
      if (++passed > kLongestSearch || anyOperand(steps_[*user]->kernel, conflicts)) return true;
    }
    return false;
  });
}

bool Schedule::isSeenOnlyBy(const Operand& written, int at, int reader) const {
  const std::set<int>& users = users_.at(written.buffer);
  int passed = 0;
  for (auto user = users.upper_bound(at); user != users.end(); ++user) {
    if (++passed > kLongestSearch) return false;
    const Kernel& kernel = steps_[*user]->kernel;
    if (*user != reader && anyOperand(kernel, [&](const Operand& o) { return o.reads() && o.overlaps(written); })) {
      return false;
    }
    if (anyOperand(kernel, [&](const Operand& o) { return overwrites(o, written); })) return true;
  }
  return !lasting_.contains(written.buffer);
}

void Schedule::dropDeadWork() {
  for (int at = size() - 1; at >= 0; --at) {
    if (!has(at)) continue;
    const auto dead = [&](const Operand& operand) { return operand.writes() && isSeenOnlyBy(operand, at); };
    const Kernel& kernel = steps_[at]->kernel;
    if (!anyOperand(kernel, [&](const Operand& operand) { return operand.writes() && !dead(operand); })) {
      remove(at);
    } else if (std::ranges::any_of(kernel.sweep.operands, dead)) {
      Step step = *steps_[at];
      dropStores(step.kernel.sweep, dead);
      replace(at, std::move(step));
    }
  }
}

}  // namespace scoria
