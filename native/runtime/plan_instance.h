#pragma once

#include "runtime/plan.h"
#include "runtime/reserve.h"

namespace scoria {

// What one run needs to itself: an arena, and kernels that point into it.
struct Plan::Instance {
  // Without an arena it makes one.
  explicit Instance(const Plan& plan, std::unique_ptr<Lease> memory = nullptr);

  std::unique_ptr<Lease> arena;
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
