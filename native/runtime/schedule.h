#pragma once

#include <set>
#include <unordered_set>

#include "runtime/trace.h"

namespace scoria {

using BufferSet = std::unordered_set<const Buffer*>;

// A trace's steps while they are being rewritten, indexed by the buffers that they touch. Steps keep their positions.
class Schedule {
 public:
  // `lasting` holds the buffers whose contents matter after the last step.
  Schedule(std::vector<Step> steps, const BufferSet& lasting);

  int size() const { return static_cast<int>(steps_.size()); }
  bool has(int at) const { return steps_[at].has_value(); }
  const Step& operator[](int at) const { return *steps_[at]; }
  void remove(int at);
  void replace(int at, Step step);
  std::vector<Step> finish();

  // The last step before `at` that writes any of the operand, or -1. A search that gives up returns a later step,
  // which writes other parts of the buffer.
  int lastWriter(const Operand& operand, int at) const;
  // Whether a step between the two positions must stay on its side of the kernel.
  bool isBlocked(const Kernel& kernel, int after, int before) const;
  // Whether a step may leave its position for another, as far as their phases say.
  bool mayMove(int at, int to) const { return phases_[at].pins == 0 || phases_[at].number == phases_[to].number; }
  // Whether no step but `reader` sees what the step at `at` writes there. With no reader, whether the write is dead.
  bool isSeenOnlyBy(const Operand& written, int at, int reader = -1) const;
  // Drops the stores and the steps that nothing sees.
  void dropDeadWork();

 private:
  std::vector<std::optional<Step>> steps_;
  std::vector<Phase> phases_;  // of the positions
  std::unordered_map<const Buffer*, std::set<int>> users_;
  std::unordered_map<const Buffer*, std::set<int>> writers_;  // so that a search passes no readers, which may be many
  const BufferSet& lasting_;
};

// Removes the stores for which the predicate holds, and what only they needed.
template <class Predicate>
void dropStores(Sweep& sweep, const Predicate& unwanted) {
  for (Instruction& instruction : sweep.program.code) {
    if (instruction.code == Code::Store && unwanted(sweep.operands[instruction.slot])) instruction = {};
  }
  sweep.simplify();
}

}  // namespace scoria
