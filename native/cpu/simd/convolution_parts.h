// What the convolution's loops share.
#pragma once

#include "cpu/simd/convolution.h"
#include "cpu/simd/vector.h"

namespace scoria::cpu::SCORIA_ISA {

// Rounds as the sweep that the outlet stands for would.
HWY_INLINE void letOut(const Outlet& outlet, int64_t row, int64_t col, V sum) {
  if (outlet.bias != nullptr) sum = sum + load(outlet.bias + col);
  if (outlet.residual != nullptr) sum = sum + load(outlet.residual + row * outlet.residualStride + col);
  if (outlet.rectifies) sum = hn::IfThenZeroElse(sum <= hn::Zero(kF), sum);
  store(outlet.result + row * outlet.resultStride + col, sum);
}

void multiplyPanel(const PanelTile& tile);
extern const ConvolutionLoops kConvolutionLoops;

}  // namespace scoria::cpu::SCORIA_ISA
