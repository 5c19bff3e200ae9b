// Products of BF16 factors, and those that round their factors to BF16, on the processor's instructions for them.
#pragma once

#include "cpu/kernels.h"
#include "cpu/simd/brain_loops.h"

namespace scoria::cpu {

// Does nothing, and returns false, for a GEMM that is neither, or that other methods serve better.
bool runBrainProduct(const Machine& machine, const Kernel& kernel);

// With those loops. Each factor must be dense along its depth or its rows.
void multiplyBrains(const Machine& machine, const Kernel& kernel, const BrainLoops& loops);

}  // namespace scoria::cpu
