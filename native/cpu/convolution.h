// GEMMs whose b lies in panels already, as the op PackedConv makes them: nothing is packed or copied.
#pragma once

#include "cpu/epilogue.h"
#include "cpu/simd/convolution.h"

namespace scoria::cpu {

bool suitsConvolution(const Kernel& kernel);
void runConvolution(const Machine& machine, const Kernel& kernel);

// Returns false unless the GEMM is one of kernel/stencil.h.
bool runAsStencil(const Machine& machine, const Kernel& kernel);
void runDepthwise(const Machine& machine, const Kernel& kernel);

// The outlet that does all that the sweep does, if there is one.
std::optional<Outlet> outletOf(const Sweep& sweep);

// Returns false if the GEMM is no 3x3 convolution that gains from Winograd's method, or if a sum is not finite: the
// transforms subtract, and so would spread an infinity as NaN.
bool convolveInTiles(const Machine& machine, const Gemm& gemm, const Outlet& outlet);

// Part i of a range that is cut into nearly equal parts.
inline Range evenPart(Range whole, int64_t parts, int64_t i) {
  return {whole.begin + lengthOf(whole) * i / parts, whole.begin + lengthOf(whole) * (i + 1) / parts};
}

}  // namespace scoria::cpu
