#include "cpu/brain_product.h"

#include "cpu/left_rows.h"

namespace scoria::cpu {

void runWithBrainWeights(const Machine& machine, const Kernel& kernel) {
  const Gemm& given = std::get<Gemm>(kernel.family);
  const int64_t height = given.a.outer.count(), groups = given.grouping == Grouping::Rows ? given.b.batch.count() : 1;
  const bool many = height > 4 * std::max<int64_t>(groups, 2);
  Kernel plain = kernel;
  Gemm& gemm = std::get<Gemm>(plain.family);
  gemm.right.format = Format::Dense;
  gemm.right.dtype = DType::BF16;

  const LeftRows rows(given);
  const int64_t depth = rows.depth();
  const bool repays = many && gemm.b.depth.strides[0] == 1 && depth % 2 == 0 && (!gemm.picks || rows.areTable()) &&
                      machine.simd.multiplier(DType::BF16).multiply != nullptr;
  if (!repays) return run(machine, plain, gemm);

  Lease rounded(machine.scratch, rows.count() * depth * sizeOf(DType::BF16));
  const auto store = machine.simd.transfer(DType::BF16).store;
  rows.forEach(machine.pool, [&](int64_t index, const float* row) {
    store({reinterpret_cast<uint16_t*>(rounded.address) + index * depth, depth, 1, 1, depth}, row);
  });
  gemm.left = {.buffer = &rounded, .dtype = DType::BF16, .pickExtent = gemm.left.pickExtent, .pickStride = depth};
  gemm.a = Factor::of(Layout::dense({gemm.a.batch.count(), height, depth}), 1, 2);
  run(machine, plain, gemm);
}

}  // namespace scoria::cpu
