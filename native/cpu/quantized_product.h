// Products whose right factor is encoded, and whose left one may therefore be rounded.
#pragma once

#include "cpu/kernels.h"
#include "cpu/simd/quantized.h"

namespace scoria::cpu {

// Rounds the left factor to 8 bits, or to BF16 for AMX. It does nothing, and returns false, if the processor, the
// strides or the factor's values do not allow that.
bool runRounded(const Machine& machine, const Kernel& kernel, const QuantizedKernels& kernels);

// For Format::BF16. It rounds the left factor to BF16 where that is faster.
void runWithBrainWeights(const Machine& machine, const Kernel& kernel);

}  // namespace scoria::cpu
