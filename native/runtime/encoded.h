// Quantised tensors. Their layouts count decoded elements, so every view of one means what it would of an F32 tensor.
#pragma once

#include "runtime/stream.h"

namespace scoria {

// Points each encoded operand that the kernel cannot read as it is at a decoded copy, and returns the copies.
Tensors decodeOperands(Stream& stream, Kernel& kernel);

// Whether it is an encoded matrix whose rows are whole blocks.
bool hasEncodedRows(const Tensor& matrix);
// The rows of such a matrix at dense I32 indices, without decoding any others.
Tensor decodeRows(Stream& stream, const Tensor& matrix, const Tensor& indices);

}  // namespace scoria
