#pragma once

#include "cpu/simd/quantized.h"
#include "cpu/workspace.h"

namespace scoria::cpu {

// One thread's means to turn blocks into floats.
class RowDecoder {
 public:
  RowDecoder(const Simd& simd, Format format, Workspace& space);

  // Decodes `length` elements of each of some rows, which are `stride` bytes apart, into a dense array.
  void decode(float* out, const std::byte* first, int64_t stride, int64_t rows, int64_t length) const;

 private:
  const Simd& simd_;
  const Format format_;
  const QuantizedKernels& kernels_;
  std::byte* const staged_;
  std::byte* const panel_;
};

}  // namespace scoria::cpu
