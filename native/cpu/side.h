#pragma once

#include "cpu/kernels.h"

namespace scoria::cpu {

// The offsets of a range of elements, counted in row-major order.
void listOffsets(const Layout& axes, Range range, int64_t* out);

// One factor of a GEMM, at one batch.
struct Side {
  const Factor& factor;
  DType dtype;
  Transfer transfer;
  const std::byte* data;
  const Gemm* picking = nullptr;  // the GEMM, if it picks this factor's rows
  Format format = Format::Dense;

  bool isDenseInDepth() const {
    return factor.outer.rank() == 1 && factor.depth.rank() == 1 && factor.depth.strides[0] == 1;
  }
  bool isDenseAcross() const {
    return picking == nullptr && factor.outer.rank() == 1 && factor.depth.rank() == 1 && factor.outer.strides[0] == 1;
  }
  const std::byte* at(int64_t outer, int64_t depth) const {
    return data + (outer * factor.outer.strides[0] + depth * factor.depth.strides[0]) * sizeOf(dtype);
  }
  // Null for a row of zeros.
  const std::byte* pickedAt(int64_t outer, int64_t depth) const;
  // Copies picked rows densely, in the compute type.
  void gather(std::byte* to, Range rows, Range depth) const;
};

}  // namespace scoria::cpu
