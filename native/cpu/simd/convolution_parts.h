// What the convolution's loops share.
#pragma once

#include "cpu/simd/convolution.h"
#include "cpu/simd/vector.h"

namespace scoria::cpu::SCORIA_ISA {

// As the op ReLU, which keeps NaN.
HWY_INLINE V rectified(V x) { return hn::IfThenZeroElse(x <= hn::Zero(kF), x); }

void multiplyPanel(const PanelTile& tile);
extern const StencilLoops kStencilLoops;

}  // namespace scoria::cpu::SCORIA_ISA
