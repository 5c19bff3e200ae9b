// Mixed precision: a GEMM that rounds its F32 and F16 factors to BF16 as it reads them. Only a back end that
// extendsGemm is given one.
#pragma once

#include <algorithm>

#include "kernel/kernel.h"

namespace scoria {

// The GEMM's accumulator in its epilogue. Its bits say whether the factors are rounded.
inline Instruction accumulatorOf(DType type, bool rounds) {
  return {.code = Code::Product, .type = type, .bits = rounds ? 1U : 0U};
}

inline bool roundsFactors(const Kernel& kernel) {
  return std::ranges::any_of(kernel.sweep.program.code,
                             [](const Instruction& each) { return each.code == Code::Product && each.bits != 0; });
}

}  // namespace scoria
