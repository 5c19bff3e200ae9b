#pragma once

#include "runtime/plan.h"
#include "runtime/reserve.h"

namespace scoria {

// What one run needs to itself: an arena, and kernels that point into it.
struct Plan::Instance {
  explicit Instance(const Plan& plan);

  Lease arena;
  Reserve scratch;
  std::vector<Buffer> buffers;
  std::vector<Kernel> kernels;
  std::vector<std::unique_ptr<Replay>> replays;  // one for each segment, once they are prepared
};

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

}  // namespace scoria
