// What the convolution's loops share.
#pragma once

#include "cpu/simd/convolution.h"
#include "cpu/simd/vector.h"

namespace scoria::cpu::SCORIA_ISA {

HWY_INLINE V bounded(V x, V floor, V ceiling) {
  x = hn::IfThenElse(x <= floor, floor, x);
  return hn::IfThenElse(x >= ceiling, ceiling, x);
}

HWY_INLINE void letOut(const Outlet& outlet, int64_t row, int64_t col, V sum) {
  if (outlet.scale != nullptr) sum = sum * load(outlet.scale + col);
  if (outlet.bias != nullptr) sum = sum + load(outlet.bias + col);
  if (outlet.residual != nullptr) sum = sum + load(outlet.residual + row * outlet.residualStride + col);
  store(outlet.result + row * outlet.resultStride + col, bounded(sum, splat(outlet.floor), splat(outlet.ceiling)));
}

void multiplyPanel(const PanelTile& tile);
void convolveDepthwise(const DepthwiseRun& run);
extern const StencilLoops kStencilLoops;

}  // namespace scoria::cpu::SCORIA_ISA
