// Parts of a tensor, named by their layouts over its row-major positions.
#pragma once

#include "ops/op.h"

namespace scoria::ops {

// One window of the input. Like the other slices, it leaves its gradient to the backward walk.
extern const Op kWindow;

// A tensor of that shape: the base, or zeros if that is absent, plus each of the parts within its window.
Tensor assemble(Context& c, const Dims& shape, const Tensor& base, const Tensors& parts,
                const std::vector<Layout>& windows);

// The I32 row-major positions in a shape that a DynamicSlice of those sizes reads.
Tensor positionsOfSlice(Stream& stream, const Dims& shape, const Tensor& starts, const Dims& sizes);

}  // namespace scoria::ops
