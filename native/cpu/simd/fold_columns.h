// Folds the rows of a block of F32 into one, a few rows at a time in registers.
#pragma once

#include "cpu/simd/math.h"

namespace scoria::cpu::SCORIA_ISA {

template <int kRows, class F>
HWY_INLINE void foldGroup(float* totals, const float* earlier, const float* x, int64_t stride, int64_t cols,
                          const F& f) {
  [&]<size_t... kRow>(std::index_sequence<kRow...>) {
    const auto fold = [&](V before, V first, auto... others) {
      ((first = f(first, others)), ...);
      return f(before, first);
    };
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
  if (combiner == Combiner::Add) foldRowsWith(totals, x, rows, stride, cols, [](V a, V b) { return a + b; });
  else if (combiner == Combiner::Max)
    foldRowsWith(totals, x, rows, stride, cols, [](V a, V b) { return math::max(a, b); });
  else foldRowsWith(totals, x, rows, stride, cols, [](V a, V b) { return math::min(a, b); });
}

}  // namespace scoria::cpu::SCORIA_ISA
