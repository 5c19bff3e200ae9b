// Finds what a plan writes of its caller's memory, and how a run can make all of those writes or none.
#include "runtime/plan.h"

namespace scoria {
namespace {

// A copy of all that a run writes is worth making if the run does this many times its work.
constexpr int64_t kNegligibleShare = 256;

}  // namespace

void Plan::findWrites(const Trace& trace) {
  std::unordered_map<int, size_t> places;
  int64_t traffic = 0;
  size_t beforeHost = 0;
  firstWrite_ = steps_.size();
  for (size_t step = 0, gang = 0; step < steps_.size(); ++step) {
    if (step > gang + steps_[gang].kernel.companions) gang = step;
    if (steps_[step].onHost) beforeHost = writes_.size();
    forEachOperand(steps_[step].kernel, [&](const Operand& operand) {
      const auto slot = static_cast<int>(operand.buffer - names_.data());
      const Range span = operand.byteSpan();
      traffic += std::min(span.end - span.begin, operand.layout.count() * sizeOf(operand.dtype));
      if (!operand.writes() || (slots_[slot].kind != Slot::Shared && slots_[slot].kind != Slot::Input)) return;
      firstWrite_ = std::min(firstWrite_, gang);
      const auto [place, added] = places.try_emplace(slot, writes_.size());
      if (added) writes_.push_back({slot, span});
      Range& all = writes_[place->second].bytes;
      all = {std::min(all.begin, span.begin), std::max(all.end, span.end)};
    });
  }
  int64_t written = 0;
  for (const Write& write : writes_) written += write.bytes.end - write.bytes.begin;
  stopsAnywhere_ = written * kNegligibleShare <= traffic && writes_.size() * kNegligibleShare <= steps_.size();
  undoable_ = stopsAnywhere_ ? writes_.size() : beforeHost;

  for (const Slot& slot : slots_) {
    if (slot.storage) shared_[slot.storage.get()] = slot.written;
  }
  for (const Storage* storage : trace.keptFromInputs_) shared_[storage] = true;
  for (const auto& [storage, count] : trace.writeCounts_) writeCounts_.emplace_back(trace.held_.at(storage), count);
  for (const auto& [buffer, source] : trace.sources_) {
    if (source.kind != Source::Input) continue;
    inputs_[source.index].layout = source.layout;
    inputs_[source.index].writeCount = trace.held_.at(buffer)->version;
  }
}

void Plan::cutSegments() {
  size_t begin = 0;
  for (size_t end = 0; end <= steps_.size(); ++end) {
    const bool onHost = end < steps_.size() && steps_[end].onHost;
    if (!onHost && end < steps_.size() && (end != firstWrite_ || end == begin)) continue;
    segments_.push_back({begin, end, onHost});
    hasHostSteps_ |= onHost;
    begin = onHost ? end + 1 : end;
  }
}

bool Plan::accepts(const Tensors& inputs) const {
  for (size_t i = 0; i < inputs_.size(); ++i) {
    if (!usesInput(i)) continue;
    const bool written = writesInput(i);
    const auto shared = shared_.find(inputs.at(i).storage.get());
    if (shared != shared_.end() && (written || shared->second)) return false;
    for (size_t j = 0; written && j < inputs_.size(); ++j) {
      if (j != i && usesInput(j) && inputs[i].storage == inputs.at(j).storage &&
          inputs[i].operand().overlaps(inputs[j].operand()))
        return false;
    }
  }
  return true;
}

}  // namespace scoria
