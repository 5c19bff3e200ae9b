// Turns a kernel into dispatches. The result depends on the kernel and the target alone.
#pragma once

#include "vulkan/dispatch.h"

namespace scoria::vulkan {

struct Lowering {
  const Target& target;
  std::vector<Dispatch> dispatches;
  int64_t scratchBytes = 0;

  // The reference lasts until the next call.
  Dispatch& add(Shader shader, int64_t work);
  // A dense array in the kernel's working memory.
  Operand reserve(DType dtype, const Dims& shape);
};

// How many of the coming kernels one dispatch can do: see gangs.h.
size_t gangAt(const Tuning& tuning, std::span<const Kernel* const> coming);
// Whether it goes to the shader for a few rows, which alone takes a GEMM that is paired or has picks.
bool isProjection(const Kernel& kernel);

// Appends the dispatches of the first kernel and its companions, and returns the kernels that are left.
std::span<const Kernel> lowerNext(Lowering& lowering, std::span<const Kernel> kernels);
// Appends the kernel's dispatches.
void lower(Lowering& lowering, const Kernel& kernel);

void lower(Lowering& lowering, const Kernel& kernel, const Reduce& reduce);
void lower(Lowering& lowering, const Kernel& kernel, const Scan& scan);
void lower(Lowering& lowering, const Kernel& kernel, const Gemm& gemm);
void lower(Lowering& lowering, const Kernel& kernel, const Sort& sort);
void lower(Lowering& lowering, const Kernel& kernel, const Bucket& bucket);
void lower(Lowering& lowering, const Kernel& kernel, const Scatter& scatter);
void lower(Lowering& lowering, const Kernel& kernel, const Sample& sample);
void lower(Lowering& lowering, const Kernel& kernel, const Rowwise& rowwise);
void lower(Lowering& lowering, const Kernel& kernel, const Attention& attention);
void lower(Lowering& lowering, const Kernel& kernel, const PagedAttention& attention);
void lower(Lowering& lowering, const Kernel& kernel, const Decode& decode);
void lowerPointwise(Lowering& lowering, Sweep sweep);

// The longest row that a workgroup can hold in its registers.
int64_t longestRow(const Limits& limits);
// Whether a coalesced sweep gains from a shader whose invocations take four neighbours along its last axis at a time.
bool goesWide(const Tuning& tuning, const Sweep& sweep);

// Shaders read the BF16 format as the dtype, since it has no blocks to align to. Other operands stay as they are.
Operand withoutBF16Format(Operand operand);

// Makes the program's result fit for a store to that dtype.
void castResult(Program& program, DType dtype);

}  // namespace scoria::vulkan
