// Turns a kernel into dispatches. The result depends on the kernel alone, so every device sums in the same order.
#pragma once

#include "vulkan/dispatch.h"

namespace scoria::vulkan {

struct Lowering {
  std::vector<Dispatch> dispatches;
  int64_t scratchBytes = 0;

  // The reference lasts until the next call.
  Dispatch& add(Shader shader, int64_t work);
  // A dense array in the kernel's working memory.
  Operand reserve(DType dtype, const Dims& shape);
};

// Appends the kernel's dispatches.
void lower(Lowering& lowering, const Kernel& kernel);

void lower(Lowering& lowering, const Kernel& kernel, const Reduce& reduce);
void lower(Lowering& lowering, const Kernel& kernel, const Scan& scan);
void lower(Lowering& lowering, const Kernel& kernel, const Gemm& gemm);
void lower(Lowering& lowering, const Kernel& kernel, const Sort& sort);
void lower(Lowering& lowering, const Kernel& kernel, const Bucket& bucket);
void lower(Lowering& lowering, const Kernel& kernel, const Scatter& scatter);
void lowerPointwise(Lowering& lowering, Sweep sweep);

// Makes the program's result fit for a store to that dtype.
void castResult(Program& program, DType dtype);

}  // namespace scoria::vulkan
