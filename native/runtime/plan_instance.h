#pragma once

#include "runtime/plan.h"

namespace scoria {

// What one run needs to itself: an arena, and kernels that point into it.
struct Plan::Instance {
  explicit Instance(const Plan& plan);

  Lease arena;
  std::vector<Buffer> buffers;
  std::vector<Kernel> kernels;
  std::unique_ptr<Replay> replay;
};

}  // namespace scoria
