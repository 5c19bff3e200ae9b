#pragma once

#include <condition_variable>

#include "runtime/schedule.h"

namespace scoria {

// A finished trace: fused, with its memory planned. Host steps cut it into segments. Any number of threads may run it.
class Plan {
 public:
  class Run;

  Plan(Trace& trace, Tensors results);
  Plan(const Plan&) = delete;
  Plan& operator=(const Plan&) = delete;
  ~Plan();

  const std::shared_ptr<Engine>& engine() const { return engine_; }
  int64_t stepCount() const { return std::ssize(steps_); }
  bool usesInput(size_t index) const { return inputs_.at(index).slot >= 0; }
  // False if an input overlaps other memory of the plan, and one of the two is written: the trace took them as apart.
  bool accepts(const Tensors& inputs) const;
  // The arena's size on one line, then a line for each kernel.
  std::string describe() const;
  void dropIdleArenas();
  // Leaves the other plan no idle arena, and takes one for its own next run if that is large enough.
  void takeArenaOf(Plan& other);

 private:
  // One of the buffers that the kernels name.
  struct Slot {
    enum Kind : uint8_t { Arena, Shared, Input, Result };
    Kind kind = Arena;
    bool written = false;
    bool blank = false;  // what a run that writes it leaves in Storage::blank
    int64_t bytes = 0;
    int64_t offset = 0;                // in the arena
    std::shared_ptr<Storage> storage;  // if shared
  };
  struct Result {
    int slot;
    DType dtype;
    Layout layout;
    size_t first;  // of the results that share the slot
  };
  struct Input {
    int slot = -1;  // if a kernel uses it
    Layout layout;  // of its stand-in
    uint64_t writeCount = 0;
  };
  // Memory of the caller's that a run changes.
  struct Write {
    int slot;
    Range bytes;
  };
  // Steps that run without the host. One also ends before the first write.
  struct Segment {
    size_t begin;
    size_t end;
    bool pauses;  // the step at `end` is a host step
  };
  struct Instance;
  class Loan;

  static BufferSet settleSources(Trace& trace, Tensors& results);
  void fuseSegments(std::vector<Step> steps, BufferSet lasting);
  void formGangs();
  void assignSlots(const Trace& trace, const Tensors& results);
  void findWrites(const Trace& trace);
  void cutSegments();
  bool writesInput(size_t i) const { return usesInput(i) && slots_[inputs_[i].slot].written; }

  const std::shared_ptr<Engine> engine_;
  std::vector<Step> steps_;
  std::vector<Segment> segments_;
  std::vector<Slot> slots_;
  std::vector<Buffer> names_;  // the steps point into this, one for each slot
  std::vector<Input> inputs_;
  std::vector<Result> results_;
  std::vector<TracedSeed> seeds_;  // at the start of the arena
  int64_t arenaBytes_ = 0;
  bool hasHostSteps_ = false;
  bool checks_ = false;  // the last result is the code of the run's checks

  std::unordered_map<const Storage*, bool> shared_;  // whether each is written
  std::vector<std::pair<std::shared_ptr<Storage>, uint64_t>> writeCounts_;
  std::vector<Write> writes_;  // in the order of their first steps
  size_t firstWrite_ = 0;      // a step
  size_t undoable_ = 0;        // how many of the writes a run that may be cancelled saves first
  bool stopsAnywhere_ = false;
  std::atomic<bool> hasRun_ = false;

  std::mutex mutex_;
  std::condition_variable returned_;
  std::vector<std::unique_ptr<Instance>> idle_;
  int lent_ = 0;
};

inline constexpr int64_t kSeedBytes = 16;

}  // namespace scoria
