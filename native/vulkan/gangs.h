// A gang is a run of a plan's kernels that one dispatch does together. It leaves the same bits in memory as they would.
#pragma once

#include "vulkan/lowering.h"

namespace scoria::vulkan {

using Gang = std::span<const Kernel* const>;

// Small kernels one after another, such as RoPE and the write to the cache, or the routing of a few tokens.
// A gang that ends in PagedAttention covers its write, and the attention follows.
size_t stagesAt(Gang coming);
void lowerStages(Lowering& lowering, Gang gang);
// The lanes that share a row in row.glsl.
inline int64_t lanesForRow(int64_t n) { return lanesFor(n, 8); }

// Products of the same few rows, and the norm that makes those.
size_t projectionsAt(Gang coming);
void lowerProjections(Lowering& lowering, Gang gang);

// Pages of pages.glsl, which are blank for a null attention.
void putPages(Dispatch& dispatch, const PagedAttention* attention, Access access);
// All of PagedAttention but its write.
void lowerAttending(Lowering& lowering, const PagedAttention& attention);

inline bool conflict(const Operand& a, const Operand& b) { return (a.writes() || b.writes()) && a.overlaps(b); }

}  // namespace scoria::vulkan
