// A few F32 rows times BF16 weights, which are widened as they are read.
#include "cpu/simd/byte_dots.h"

namespace scoria::cpu::SCORIA_ISA {
namespace {

// A word holds two neighbouring weights, so the row's even depths go before its odd ones, a vector of each in turn.
bool splitEvenAndOdd(std::byte* out, const float* x, int64_t pieces, const Coding& /*coding*/) {
  auto* split = reinterpret_cast<float*>(out);
  for (int64_t k = 0; k < pieces * kPiece; k += 2 * kLanes) {
    const V low = load(x + k), high = load(x + k + kLanes);
    store(split + k, hn::ConcatEven(kF, high, low));
    store(split + k + kLanes, hn::ConcatOdd(kF, high, low));
  }
  return true;
}

void dotBrains(float* sums, const BlockRows& rows, const std::byte* split, const std::byte* ahead) {
  constexpr int kRows = 4;
  const auto* x = reinterpret_cast<const float*>(split);
  WeightStream stream(ahead);
  for (int64_t first = 0; first < kLanes; first += kRows) {
    std::array<V, 2 * kRows> totals;
    totals.fill(hn::Zero(kF));
    for (int64_t k = 0; k < rows.blocks; k += 2 * kLanes) {
      stream.fetch<kRows * sizeof(Words)>();
      const V even = load(x + k), odd = load(x + k + kLanes);
      unroll<kRows>([&](auto row) SCORIA_INLINED {
        const std::byte* at = rows.first + (first + row) * rows.stride + 2 * k;
        const Words pairs = hn::BitCast(kW, hn::LoadU(kB, reinterpret_cast<const uint8_t*>(at)));
        totals[2 * row] = hn::MulAdd(hn::BitCast(kF, hn::ShiftLeft<16>(pairs)), even, totals[2 * row]);
        totals[2 * row + 1] = hn::MulAdd(hn::BitCast(kF, pairs & hn::Set(kW, 0xffff0000U)), odd, totals[2 * row + 1]);
      });
    }
    unroll<kRows>([&](auto row) SCORIA_INLINED { sums[first + row] = sumOf(totals[2 * row] + totals[2 * row + 1]); });
  }
}

}  // namespace

QuantizedKernels brainDots() {
  return {.lanes = kLanes,
          .pieceBytes = kLanes * kPiece * sizeof(Brain),
          .roundedBytes = kPiece * sizeof(float),
          .round = splitEvenAndOdd,
          .dot = dotBrains};
}

}  // namespace scoria::cpu::SCORIA_ISA
