// GEMMs by signed bytes that lie in panels, as the op ByteProduct makes them. The left factor is unsigned bytes, or
// dense F32 rows that are rounded to those first; Gemm::columnSums then holds the sum of each column.
#pragma once

#include "cpu/kernels.h"

namespace scoria::cpu {

// The start of such a GEMM's epilogue, which is done while the sums are in registers, and the rest of it.
struct ByteForm {
  struct Term {
    const Operand* ofRows;
    const Operand* ofCols;
  };
  std::vector<Term> terms;  // whose products are taken from the sums
  bool scales = false;      // the sums then become floats, times the product of all the scales
  std::vector<const Operand*> rowScales;
  const Operand* colScales = nullptr;
  Sweep rest;  // whose Code::Product is the result of all that
};

ByteForm byteFormOf(const Sweep& epilogue);

void runByteProduct(const Machine& machine, const Kernel& kernel);

}  // namespace scoria::cpu
