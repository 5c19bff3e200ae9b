// Finds the pairs of steps that may fuse, and where the fused step can stand.
#include "runtime/fuse.h"

#include "kernel/stencil.h"
#include "runtime/fuser.h"

namespace scoria {
namespace {

const Operand* storeOf(const Kernel& kernel, const Operand& read) {
  const auto found = std::ranges::find_if(kernel.sweep.operands, [&](const Operand& operand) {
    return operand.writes() && operand.dtype == read.dtype && operand.overlaps(read);
  });
  return found == kernel.sweep.operands.end() ? nullptr : &*found;
}

}  // namespace

void Fuser::absorb(int at) {
  while (at >= 0 && schedule_.has(at)) at = absorbOne(at);
}

int Fuser::absorbOne(int at) {
  const Kernel& consumer = schedule_[at].kernel;
  if (consumer.is<Gemm>() && isStencil(std::get<Gemm>(consumer.family))) return -1;
  if (consumer.is<Gemm>())
    return readThroughCopy(at, true) || readThroughCopy(at, false) || readThroughPick(at) ? at : -1;
  std::vector<int> tried;
  for (const Instruction& instruction : consumer.sweep.program.code) {
    if (instruction.code != Code::Load) continue;
    const Operand& read = consumer.sweep.operands[instruction.slot];
    const int from = schedule_.lastWriter(read, at);
    const Operand* stored = from < 0 ? nullptr : storeOf(schedule_[from].kernel, read);
    if (stored == nullptr) continue;
    // A producer's results that are read as they were stored all lead to the same join.
    if (stored->sameView(read)) {
      if (std::ranges::count(tried, from) > 0) continue;
      tried.push_back(from);
    }
    const int fused = schedule_[from].kernel.is<Gemm>() ? intoEpilogue(from, *stored, at, read)
                                                        : intoConsumer(from, *stored, at, read);
    if (fused >= 0) return fused;
  }
  return -1;
}

std::string Fuser::labelOf(int from, int at) const {
  const std::string& first = schedule_[from].label;
  const std::string& second = schedule_[at].label;
  return ("+" + first).ends_with("+" + second) || second.starts_with(first + "+")
             ? (first.size() > second.size() ? first : second)
             : first + "+" + second;
}

int Fuser::merge(int from, int at, Kernel kernel) {
  const auto moves = [&](int step, int to) {
    return schedule_.mayMove(step, to) && !schedule_.isBlocked(schedule_[step].kernel, from, at);
  };
  const int position = moves(at, from) ? from : moves(from, at) ? at : -1;
  if (position < 0) return -1;
  Step step{std::move(kernel), labelOf(from, at)};
  schedule_.remove(from);
  schedule_.remove(at);
  schedule_.replace(position, std::move(step));
  // Values that only passed between the two need no memory now, and must not count against the limits.
  step = schedule_[position];
  dropStores(step.kernel.sweep, [&](const Operand& operand) { return schedule_.isSeenOnlyBy(operand, position); });
  if (!step.kernel.sweep.operands.empty()) schedule_.replace(position, std::move(step));
  return position;
}

bool Fuser::inputsLast(int from, int at) const {
  return std::ranges::all_of(schedule_[from].kernel.sweep.operands, [&](const Operand& operand) {
    return operand.writes() || operand.buffer == nullptr || schedule_.lastWriter(operand, at + 1) < from;
  });
}

std::vector<Step> fuse(std::vector<Step> steps, const BufferSet& lasting, const Backend& backend) {
  for (Step& step : steps) step.kernel.sweep.simplify();
  Schedule schedule(std::move(steps), lasting);
  Fuser fuser(schedule, backend);
  schedule.dropDeadWork();
  // A second round sees the readers that the first one removed.
  for (int round = 0; round < 2; ++round) {
    for (int at = 0; at < schedule.size(); ++at) fuser.absorb(at);
    schedule.dropDeadWork();
  }
  steps = schedule.finish();
  for (Step& step : steps) coalesce(step.kernel);
  return steps;
}

}  // namespace scoria
