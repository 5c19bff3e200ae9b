// What finding a gang of products and lowering it share.
#pragma once

#include "vulkan/gangs.h"

namespace scoria::vulkan {

// As in project.comp.
inline constexpr size_t kMostMembers = 3;
inline constexpr int64_t kRowsAtOnce = 4;

inline const Gemm& gemmOf(const Kernel* kernel) { return std::get<Gemm>(kernel->family); }
inline int64_t depthOf(const Gemm& gemm) { return gemm.a.depth.count(); }
inline int64_t strideOf(const Layout& axes) { return axes.count() > 1 ? axes.collapsed().strides[0] : 0; }
inline int64_t rowStrideOf(const Gemm& gemm) { return gemm.picks ? gemm.left.pickStride : strideOf(gemm.a.outer); }

bool areApart(const Kernel* first, const Kernel* second);

// A model that has a norm after each branch adds its result to the residual, just before the next norm.
struct Branch {
  Rowwise norm;
  Operand residual;
  Operand sum;
};

// Of the three kernels that start there, if they are that.
std::optional<Branch> branchAt(Gang coming);

}  // namespace scoria::vulkan
