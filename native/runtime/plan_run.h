#pragma once

#include "runtime/fault.h"
#include "runtime/host_memory.h"
#include "runtime/plan_instance.h"
#include "runtime/turn.h"

namespace scoria {

// One replay of a plan, a segment at a time. Between segments it holds memory, but no thread.
//
// It makes all of its writes or none. Until the first, it may stop anywhere. After that it goes on to the end, or,
// where it must be able to stop, has saved what it overwrites, and puts that back if it is destroyed unfinished.
class Plan::Run {
 public:
  // Changes nothing yet. An input that the plan does not use may be absent.
  Run(std::shared_ptr<Plan> plan, Tensors inputs, uint64_t round, Cancel cancel, bool cancellable);
  Run(const Run&) = delete;
  Run& operator=(const Run&) = delete;
  ~Run();

  // Runs up to the next host step, and returns its memory, or null at the end of the plan.
  const HostMemory* advance(Cancel cancel);
  // The operands of the step at which it has paused, if that lends them.
  const Tensors& lent() const { return lent_; }
  Tensors takeResults() { return std::move(results_); }
  // The tensor that stands in this run for one that lay in the stand-in of that input.
  Tensor locate(size_t input, const Tensor& traced);
  // Whether its effects would stay if it were destroyed now.
  bool hasTakenEffect() const { return finished_ || (writing_ && saved_.empty()); }

 private:
  struct Saved {
    Tensor place;
    Tensor values;
  };

  std::vector<Storage*> writtenStorages() const;
  const Tensor& bind(size_t input);
  void bindResults();
  void prepare();
  void drawSeeds();
  void beginWriting();
  void runSegment(size_t index, Cancel cancel);
  const HostMemory* runSegments(Cancel cancel);
  const HostMemory* pause(size_t step);
  void takeBack();
  void countWrites() const;
  Doubt doubt() const;
  void passOnDoubt();

  const std::shared_ptr<Plan> plan_;
  const Tensors inputs_;
  const uint64_t round_;
  const bool cancellable_;
  const bool timed_;
  const Turn turn_;
  const Loan instance_;
  Stream stream_;
  Tensors bound_;  // the inputs, or dense copies of them
  Tensors results_;
  size_t nextSegment_ = 0;
  std::optional<HostMemory> hostMemory_;
  Tensors lent_;

  std::vector<Saved> saved_;
  uint64_t stateBeforeSeeds_ = 0;
  uint64_t seedsDrawn_ = 0;
  bool first_ = false;  // of the plan's runs
  bool writing_ = false;
  bool finished_ = false;
};

}  // namespace scoria
