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
  int64_t resultCount() const { return std::ssize(results_); }
  int64_t stepCount() const { return std::ssize(steps_); }
  bool usesInput(size_t index) const { return inputs_.at(index) >= 0; }
  // False if an input overlaps other memory of the plan, and one of the two is written: the trace took them as apart.
  bool accepts(const Tensors& inputs) const;
  // The arena's size on one line, then a line for each kernel.
  std::string describe() const;
  void dropIdleArenas();

 private:
  // One of the buffers that the kernels name.
  struct Slot {
    enum Kind : uint8_t { Arena, Shared, Input, Result };
    Kind kind = Arena;
    bool written = false;
    int64_t bytes = 0;
    int64_t offset = 0;                // in the arena
    std::shared_ptr<Storage> storage;  // if shared
  };
  struct Result {
    int slot;
    DType dtype;
    Layout layout;
  };
  // Steps that run without the host. The step at `end` is a host step, if there is one.
  struct Segment {
    size_t begin;
    size_t end;
  };
  struct Instance;
  class Loan;

  static BufferSet settleSources(Trace& trace, Tensors& results);
  void fuseSegments(std::vector<Step> steps, BufferSet lasting);
  void assignSlots(const Trace& trace, const Tensors& results);
  void writeSeeds(uint64_t address, uint64_t round);

  const std::shared_ptr<Engine> engine_;
  std::vector<Step> steps_;
  std::vector<Segment> segments_;
  std::vector<Slot> slots_;
  std::vector<Buffer> names_;  // the steps point into this, one for each slot
  std::vector<int> inputs_;    // the slot of each, or -1
  std::vector<Result> results_;
  std::vector<TracedSeed> seeds_;  // at the start of the arena
  int64_t arenaBytes_ = 0;
  std::atomic<bool> hasRun_ = false;

  std::mutex mutex_;
  std::condition_variable returned_;
  std::vector<std::unique_ptr<Instance>> idle_;
  int lent_ = 0;
};

inline constexpr int64_t kSeedBytes = 16;

}  // namespace scoria
