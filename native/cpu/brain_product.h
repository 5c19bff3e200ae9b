#pragma once

#include "cpu/kernels.h"

namespace scoria::cpu {

// A product with weights of Format::BF16, as one of that dtype. It rounds the left factor to BF16 where that is faster.
void runWithBrainWeights(const Machine& machine, const Kernel& kernel);

}  // namespace scoria::cpu
