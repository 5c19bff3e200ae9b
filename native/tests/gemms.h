// Checks products against plain loops.
#pragma once

#include "tests/harness.h"
#include "vulkan/target.h"

namespace scoria::vulkan {

class Gemms : public OnDevice {
 protected:
  // Checks product + previous content, stored in place, and its diagonal if asked.
  template <class T>
  void check(DType dtype, Gemm gemm, const std::vector<int32_t>& offsets = {}, bool withDiagonal = false) {
    const Dims shape{gemm.a.batch.count(), gemm.a.outer.count(), gemm.b.outer.count()};
    const auto sizeFor = [](const Factor& f) { return f.batch.span().end + f.outer.span().end + f.depth.span().end; };
    const auto a = wholeNumbers<T>(sizeFor(gemm.a), -3, 3);
    const auto b = wholeNumbers<T>(sizeFor(gemm.b), -3, 3);
    auto want = wholeNumbers<T>(shape.product(), -9, 9);
    const Operand result = upload(dtype, shape, want);
    const Operand diagonal = array(DType::F32, {std::min(shape[1], shape[2])});

    gemm.left = uploadFactor(dtype, a);
    gemm.right = uploadFactor(dtype, b);
    if (!offsets.empty()) gemm.offsets = upload(DType::I32, {std::ssize(offsets)}, offsets);
    if (withDiagonal) gemm.diagonal = diagonal;
    Kernel kernel{gemm, {shape}};
    Sweep& sweep = kernel.sweep;
    const Expr sum = emit(sweep.program, {.code = Code::Product, .type = computeType(dtype)}) + sweep.load(result);
    sweep.store(result, sum);
    if (gemm.diagonal) sweep.program.result = sum.id;
    launch(kernel);

    accumulate(gemm, offsets, a, b, want);
    EXPECT_TRUE(same(download<T>(result), want)) << text(shape, " over ", gemm.a.depth.shape);
    if (!gemm.diagonal) return;
    std::vector<float> wantDiagonal(diagonal.layout.count());
    for (size_t i = 0; i < wantDiagonal.size(); ++i) wantDiagonal[i] = want[i * (shape[2] + 1)];
    EXPECT_TRUE(same(download<float>(diagonal), wantDiagonal));
  }

  template <class T>
  Operand uploadFactor(DType dtype, const std::vector<T>& values) {
    if (!narrowType) return upload(dtype, {std::ssize(values)}, values);
    std::vector<uint16_t> halves(values.size());
    std::ranges::transform(values, halves.begin(), [&](T x) {
      return (narrowType == DType::F16 ? floatToHalf : floatToBrain)(static_cast<float>(x));
    });
    return upload(*narrowType, {std::ssize(values)}, halves);
  }

  // Each operand in both orientations, by vector loads and without, at the edges of the largest tile and in groups.
  void checkVariant() {
    check<float>(DType::F32, {plain(2, 136, 72), transposed(2, 264, 72)});
    check<float>(DType::F32, {transposed(1, 136, 136), plain(1, 136, 136), Grouping::None}, {}, true);
    check<float>(DType::F32, {plain(1, 300, 41), transposed(2, 131, 41), Grouping::Rows}, {3, 150, 290});
  }

  template <class T>
  static void accumulate(const Gemm& gemm, const std::vector<int32_t>& offsets, const std::vector<T>& a,
                         const std::vector<T>& b, std::vector<T>& sums) {
    const int64_t rows = gemm.a.outer.count();
    const int64_t columns = gemm.b.outer.count();
    std::vector<std::pair<int64_t, int64_t>> depths(gemm.a.depth.count());
    for (size_t k = 0; k < depths.size(); ++k) depths[k] = {gemm.a.depth.locate(k), gemm.b.depth.locate(k)};
    for (size_t i = 0; i < sums.size(); ++i) {
      const int64_t batch = i / columns / rows;
      const int64_t row = i / columns % rows;
      int64_t batchOfB = batch;
      std::span walk(depths);
      if (gemm.grouping == Grouping::Depth) walk = walk.first(offsets[batch + 1]).subspan(offsets[batch]);
      if (gemm.grouping == Grouping::Rows) {
        if (row < offsets.front() || row >= offsets.back()) continue;
        batchOfB = std::ranges::upper_bound(offsets, row) - offsets.begin() - 1;
      }
      const T* left = a.data() + gemm.a.batch.locate(batch) + gemm.a.outer.locate(row);
      const T* right = b.data() + gemm.b.batch.locate(batchOfB) + gemm.b.outer.locate(i % columns);
      for (const auto& [inA, inB] : walk) sums[i] += left[inA] * right[inB];
    }
  }

  static Factor plain(int64_t batch, int64_t outer, int64_t depth) {
    return Factor::of(Layout::dense({batch, outer, depth}), 1, 2);
  }
  static Factor transposed(int64_t batch, int64_t outer, int64_t depth) {
    return Factor::of(Layout::dense({batch, depth, outer}).permuted({0, 2, 1}), 1, 2);
  }

  std::optional<DType> narrowType;  // of the factors, if it is not the result's
};

inline std::string spelled(const Tile& tile) { return text(tile.rows, "x", tile.columns, "x", tile.step); }

}  // namespace scoria::vulkan
