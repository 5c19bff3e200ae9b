// Sums and extremes of F32 as it lies in memory. With no program to run, tiles would cost more than the folding does.
#pragma once

#include "cpu/kernels.h"

namespace scoria::cpu {

// Does nothing, and returns false, for any other reduction.
bool runPlainReduce(const Machine& machine, const Sweep& sweep, const Reduce& reduce);

}  // namespace scoria::cpu
