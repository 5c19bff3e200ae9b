// Folds the rows of a block of F32 into one, a few rows at a time in registers.
#pragma once

#include "cpu/simd/math.h"

namespace scoria::cpu::SCORIA_ISA {

struct SumOfRows {
  HWY_INLINE V operator()(V before, V first, auto... others) const {
    ((first = first + others), ...);
    return before + first;
  }
};

// As math::max and math::min, in three steps for each row. As integers, positive floats keep their order and negative
// ones reverse it, and the NaNs of each sign lie beyond its infinity.
template <bool kLargest>
struct ExtremeOfRows {
  HWY_INLINE V operator()(V before, auto... others) const {
    const hn::RebindToUnsigned<Ints> words;
    VInt highest = hn::BitCast(kI, before), lowest = highest;
    auto highestWord = hn::BitCast(words, before);
    ((highest = hn::Max(highest, hn::BitCast(kI, others))), ...);
    ((lowest = hn::Min(lowest, hn::BitCast(kI, others))), ...);
    ((highestWord = hn::Max(highestWord, hn::BitCast(words, others))), ...);
    const V positive = hn::BitCast(kF, highest), negative = hn::BitCast(kF, highestWord);
    const VInt zero = hn::Zero(kI);
    const VInt found = kLargest ? hn::IfThenElse(highest < zero, lowest, highest)
                                : hn::IfThenElse(lowest < zero, hn::BitCast(kI, highestWord), lowest);
    return hn::Or(hn::BitCast(kF, found), hn::VecFromMask(kF, hn::Or(hn::IsNaN(positive), hn::IsNaN(negative))));
  }
};

template <int kRows, class F>
HWY_INLINE void foldGroup(float* totals, const float* earlier, const float* x, int64_t stride, int64_t cols,
                          const F& fold) {
  [&]<size_t... kRow>(std::index_sequence<kRow...>) {
    mapLanes(totals, cols, fold, earlier, x + kRow * stride...);
  }(std::make_index_sequence<kRows>());
}

template <class F>
void foldRowsWith(float* totals, const float* x, int64_t rows, int64_t stride, int64_t cols, const F& f) {
  const float* earlier = x;
  for (int64_t row = 1; row < rows; earlier = totals) {
    const int64_t group = rows - row >= 8 ? 8 : rows - row >= 2 ? 2 : 1;
    if (group == 8) foldGroup<8>(totals, earlier, x + row * stride, stride, cols, f);
    else if (group == 2) foldGroup<2>(totals, earlier, x + row * stride, stride, cols, f);
    else foldGroup<1>(totals, earlier, x + row * stride, stride, cols, f);
    row += group;
  }
  if (rows == 1) std::copy_n(x, cols, totals);
}

inline void foldColumns(Combiner combiner, float* totals, const float* x, int64_t rows, int64_t stride, int64_t cols) {
  if (combiner == Combiner::Add) foldRowsWith(totals, x, rows, stride, cols, SumOfRows());
  else if (combiner == Combiner::Max) foldRowsWith(totals, x, rows, stride, cols, ExtremeOfRows<true>());
  else foldRowsWith(totals, x, rows, stride, cols, ExtremeOfRows<false>());
}

}  // namespace scoria::cpu::SCORIA_ISA
