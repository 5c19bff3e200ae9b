#include "runtime/schedule.h"

namespace scoria {
namespace {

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
  for (auto& step : steps_) {
    if (step) steps.push_back(std::move(*step));
  }
  return steps;
}

int Schedule::lastWriter(const Operand& operand, int at) const {
  const auto found = writers_.find(operand.buffer);
  if (found == writers_.end()) return -1;
  const std::set<int>& writers = found->second;
  for (auto writer = std::make_reverse_iterator(writers.lower_bound(at)); writer != writers.rend(); ++writer) {
    if (anyOperand(steps_[*writer]->kernel, [&](const Operand& o) { return o.writes() && o.overlaps(operand); })) {
      return *writer;
    }
  }
  return -1;
}

bool Schedule::isBlocked(const Kernel& kernel, int after, int before) const {
  return anyOperand(kernel, [&](const Operand& mine) {
    const std::set<int>& users = users_.at(mine.buffer);
    const auto conflicts = [&](const Operand& o) { return (o.writes() || mine.writes()) && o.overlaps(mine); };
    for (auto user = users.upper_bound(after); user != users.end() && *user < before; ++user) {
      if (anyOperand(steps_[*user]->kernel, conflicts)) return true;
    }
    return false;
  });
}

bool Schedule::isSeenOnlyBy(const Operand& written, int at, int reader) const {
  const std::set<int>& users = users_.at(written.buffer);
  for (auto user = users.upper_bound(at); user != users.end(); ++user) {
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
