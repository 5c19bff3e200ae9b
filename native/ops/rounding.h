// Products under mixed precision. Their factors are rounded to BF16, and so are those of their gradients' products.
// Sums, results and gradients stay in F32.
#pragma once

#include "kernel/rounding.h"
#include "ops/compose.h"

namespace scoria::ops {

// Go ends the integers of each matrix product with whether the goroutine is under mixed precision.
inline bool asksRounding(const Call& c) { return c.attributes.integers.back() != 0 && c[0].dtype == DType::F32; }

inline Tensor product(Context& c, const Tensor& a, const Tensor& b, int batchRank, int depthRank, bool rounds) {
  return c.call(kProduct, {a, b}, batchRank, depthRank, false, rounds);
}

// The factors and the accumulator of a GEMM. Where the back end cannot round as it reads, the factors are rounded
// copies. A quantised weight has rules of its own there, and is never copied.
struct GemmFactors {
  GemmFactors(Context& c, Tensor a, Tensor b, bool rounds)
      : left(std::move(a)),
        right(std::move(b)),
        accumulator(accumulatorOf(computeType(left.dtype), rounds && c.backend().extendsGemm())) {
    if (!rounds || c.backend().extendsGemm() || right.isEncoded()) return;
    left = toDType(c, left, DType::BF16);
    right = toDType(c, right, DType::BF16);
  }

  Tensor left;
  Tensor right;
  Instruction accumulator;
};

}  // namespace scoria::ops
