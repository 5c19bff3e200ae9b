#pragma once

#include "runtime/plan.h"

namespace scoria {

// What one run needs to itself: an arena, and kernels that point into it.
struct Plan::Instance {
  explicit Instance(const Plan& plan);

  Lease arena;
  std::vector<Buffer> buffers;
  std::vector<Kernel> kernels;
  std::vector<std::unique_ptr<Replay>> replays;  // one for each segment, once they are prepared
};

}  // namespace scoria
