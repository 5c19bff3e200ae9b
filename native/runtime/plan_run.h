#pragma once

#include "runtime/host_memory.h"
#include "runtime/plan_instance.h"
#include "runtime/turn.h"

namespace scoria {

// An instance from the plan's pool, for the length of one run.
class Plan::Loan {
 public:
  Loan(Plan& plan, Cancel cancel);
  Loan(const Loan&) = delete;
  Loan& operator=(const Loan&) = delete;
  ~Loan();

  Instance* operator->() const { return instance_.get(); }

 private:
  Plan& plan_;
  std::unique_ptr<Instance> instance_;
};

// One replay of a plan, a segment at a time. Between segments it holds memory, but no thread.
class Plan::Run {
 public:
  // Changes nothing yet. An input that the plan does not use may be absent.
  Run(std::shared_ptr<Plan> plan, Tensors inputs, uint64_t round, Cancel cancel);

  // Runs the next segment. Returns the memory of the host step that follows it, or null at the end of the plan.
  const HostMemory* advance(Cancel cancel);
  Tensors takeResults() { return std::move(results_); }

 private:
  std::vector<Storage*> writtenStorages() const;
  bool writesInput(size_t i) const { return plan_->usesInput(i) && plan_->slots_[plan_->inputs_[i]].written; }
  void bindInputs();
  void bindResults();
  void prepare();
  void runSegment(size_t index, Cancel cancel);

  const std::shared_ptr<Plan> plan_;
  const Tensors inputs_;
  const uint64_t round_;
  const bool timed_;
  const Turn turn_;
  const Loan instance_;
  Stream stream_;
  Tensors bound_;  // the inputs, or dense copies of them
  Tensors results_;
  size_t nextSegment_ = 0;
  std::optional<HostMemory> hostMemory_;
};

}  // namespace scoria
