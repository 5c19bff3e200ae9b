#pragma once

#include "cpu/kernels.h"
#include "cpu/script.h"

namespace scoria::cpu {

// A pointwise kernel that may run many times. Making its script takes longer than a small one takes to run.
class PreparedSweep {
 public:
  explicit PreparedSweep(const Sweep& sweep) : sweep_(sweep), axes_(TileAxes::of(sweep)) {}
  void run(const Machine& machine);

 private:
  const Sweep& sweep_;
  const TileAxes axes_;
  std::optional<Script> script_;
};

}  // namespace scoria::cpu
