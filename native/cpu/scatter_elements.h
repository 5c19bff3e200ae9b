// Scatters whose rows are single elements, as along the last axis or into a histogram. None is worth a call of its own.
#pragma once

#include "cpu/kernels.h"

namespace scoria::cpu {

// Exact types, extremes and Set need no wider accumulator, so they update the target as they go.
inline bool rounds(DType dtype, Combiner combiner) { return isFloat(dtype) && combiner <= Combiner::Mul; }

bool scattersElements(const Scatter& scatter);

void runElementScatter(const Machine& machine, const Scatter& scatter);

}  // namespace scoria::cpu
