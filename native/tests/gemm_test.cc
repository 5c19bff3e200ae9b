#include "tests/harness.h"
#include "vulkan/target.h"

namespace scoria::vulkan {
namespace {

class Gemms : public OnDevice {
 protected:
  // Checks product + previous content, stored in place, and its diagonal if the kernel has one.
  template <class T>
  void check(DType dtype, const Gemm& gemm, const std::vector<int32_t>& offsets = {}) {
    const Dims shape{gemm.a.batch.count(), gemm.a.outer.count(), gemm.b.outer.count()};
    const auto sizeFor = [](const Factor& f) { return f.batch.span().end + f.outer.span().end + f.depth.span().end; };
    const auto a = wholeNumbers<T>(sizeFor(gemm.a), -3, 3);
    const auto b = wholeNumbers<T>(sizeFor(gemm.b), -3, 3);
    auto want = wholeNumbers<T>(shape.product(), -9, 9);
    const Operand result = upload(dtype, shape, want);
    const Operand diagonal = array(DType::F32, {std::min(shape[1], shape[2])});

    Kernel kernel{gemm, {uploadFactor(dtype, a), uploadFactor(dtype, b)}, {shape}};
    if (!offsets.empty()) kernel.operands.push_back(upload(DType::I32, {std::ssize(offsets)}, offsets));
    if (gemm.diagonal) kernel.operands.push_back(diagonal);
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
    if (!narrowsToF16) return upload(dtype, {std::ssize(values)}, values);
    std::vector<uint16_t> halves(values.size());
    std::ranges::transform(values, halves.begin(), [](T x) { return floatToHalf(static_cast<float>(x)); });
    return upload(DType::F16, {std::ssize(values)}, halves);
  }

  // Each operand in both orientations, by vector loads and without, at the edges of the largest tile and in groups.
  void checkVariant() {
    check<float>(DType::F32, {plain(2, 136, 72), transposed(2, 264, 72)});
    check<float>(DType::F32, {transposed(1, 136, 136), plain(1, 136, 136), Grouping::None, true});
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

  bool narrowsToF16 = false;
};

TEST_F(Gemms, EveryOrientationAndEdge) {
  for (const Dims& s : std::vector<Dims>{{1, 1, 1, 1},
                                         {2, 1, 300, 77},
                                         {1, 300, 2, 500},
                                         {3, 65, 130, 33},
                                         {1, 64, 64, 16},
                                         {1, 20, 30, 0},
                                         {1, 2, 3, 0},
                                         {1, 17, 19, 16384},
                                         {500, 3, 3, 3}}) {
    for (const auto left : {plain, transposed}) {
      for (const auto right : {plain, transposed}) {
        check<float>(DType::F32, {left(s[0], s[1], s[3]), right(s[0], s[2], s[3])});
      }
    }
  }
}

TEST_F(Gemms, WithEveryTile) {
  for (const Tile& tile : kTiles) {
    retune(text("units=1,vectors=1,tile=", tile.rows, "x", tile.columns, "x", tile.step));
    checkVariant();
  }
}

TEST_F(Gemms, WithEveryTileOfCooperativeMatrices) {
  if (statusOf([&] { retune("matrices=64x64x32"); }) == Status::Unsupported) GTEST_SKIP() << "the device has none";
  narrowsToF16 = true;
  for (const Tile& tile : kMatrixTiles) {
    retune(text("units=1,vectors=1,matrices=", tile.rows, "x", tile.columns, "x", tile.step));
    checkVariant();
  }
}

TEST_F(Gemms, OfF16) {
  narrowsToF16 = true;
  check<float>(DType::F32, {plain(1, 3, 520), plain(1, 40, 520)});
  check<float>(DType::F32, {plain(1, 24, 20000), transposed(1, 16, 20000)});
  Gemm grouped{transposed(1, 40, 100), transposed(1, 24, 100), Grouping::Depth};
  grouped.a.batch = grouped.b.batch = {{3}, {0}};
  check<float>(DType::F32, grouped, {2, 19, 19, 99});
}

TEST_F(Gemms, OfAMatrixAndAFewVectors) {
  retune("units=64,vectors=1,split=256");
  for (const int64_t few : {1, 3, 7}) {
    check<float>(DType::F32, {plain(1, few, 1028), plain(1, 33, 1028)});
    check<float>(DType::F32, {transposed(2, 33, 1027), plain(2, few, 1027)});
  }
}

TEST_F(Gemms, InSlices) {
  retune("units=1,slice=1024");
  const int64_t before = backend->dispatches;
  check<float>(DType::F32, {plain(3, 130, 20), plain(3, 70, 20)});
  EXPECT_GT(backend->dispatches - before, 3);
}

TEST_F(Gemms, IntegersWrap) {
  for (const int64_t rows : {2, 70}) {
    const Gemm gemm{plain(1, rows, 900), transposed(1, 33, 900)};
    check<int8_t>(DType::I8, gemm);
    check<uint64_t>(DType::U64, gemm);
  }
}

TEST_F(Gemms, MixF32WithNarrowWeights) {
  for (const int64_t rows : {1, 40}) {
    const Gemm gemm{plain(1, rows, 24), plain(1, 36, 24)};
    const auto a = wholeNumbers<float>(rows * 24, -3000, 3000);
    const auto b = wholeNumbers<float>(36 * 24, -9, 9);
    std::vector<uint16_t> halves(b.size());
    std::ranges::transform(b, halves.begin(), floatToHalf);
    const Operand result = array(DType::F32, {1, rows, 36});
    Kernel kernel{gemm, {upload(DType::F32, {rows, 24}, a), upload(DType::F16, {36, 24}, halves)}, {{1, rows, 36}}};
    kernel.sweep.store(result, emit(kernel.sweep.program, {.code = Code::Product}));
    launch(kernel);
    std::vector<float> want(rows * 36);
    accumulate(gemm, {}, a, b, want);
    EXPECT_TRUE(same(download<float>(result), want));
  }
}

TEST_F(Gemms, LongDepthsAndDiagonals) {
  for (const Dims& s : std::vector<Dims>{{70, 66, 9}, {3, 4, 9}, {18, 17, 40000}, {2, 2, 3000001}}) {
    check<float>(DType::F32, {plain(1, s[0], s[2]), plain(1, s[1], s[2]), Grouping::None, true});
  }
}

TEST_F(Gemms, IndicesOfSeveralAxes) {
  for (const int64_t columns : {2, 20}) {
    const Factor patches{{{2}, {999}}, {{5, 6}, {40, 2}}, {{256, 8, 8}, {700, 40, 1}}};
    const Factor weights{{{2}, {0}}, {{columns}, {1}}, {{8, 2048}, {20, 160}}};
    check<float>(DType::F32, {patches, weights});
  }
}

TEST_F(Gemms, GroupedRows) {
  for (const std::vector<int32_t>& offsets :
       std::vector<std::vector<int32_t>>{{0, 64, 128, 300}, {70, 70, 71, 200, 200, 201}, {0, 0}, {300, 300}, {5}}) {
    for (const int64_t columns : {3, 70}) {
      check<float>(DType::F32, {plain(1, 300, 20), plain(std::ssize(offsets) - 1, columns, 20), Grouping::Rows},
                   offsets);
    }
  }
}

TEST_F(Gemms, GroupedDepths) {
  for (const int32_t depth : {100, 40000}) {
    for (const int64_t rows : {3, 40}) {
      Gemm gemm{transposed(1, rows, depth), transposed(1, 20, depth), Grouping::Depth};
      gemm.a.batch = gemm.b.batch = {{4}, {0}};
      check<float>(DType::F32, gemm, {2, 19, 19, depth - 9, depth - 1});
    }
  }
}

TEST_F(Gemms, StayInBoundsWhateverTheOffsetsHold) {
  const Operand offsets = upload<int32_t>(DType::I32, {5}, {INT32_MAX, -7, 90, INT32_MIN, 1000});
  const Operand operand = array(DType::F32, {4, 100, 100});
  for (const Grouping grouping : {Grouping::Rows, Grouping::Depth}) {
    const Dims shape{grouping == Grouping::Rows ? 1 : 4, 100, 100};
    Kernel kernel{Gemm{plain(shape[0], 100, 100), plain(4, 100, 100), grouping}, {operand, operand, offsets}, {shape}};
    kernel.sweep.store(array(DType::F32, shape), emit(kernel.sweep.program, {.code = Code::Product}));
    launch(kernel);
  }
}

}  // namespace
}  // namespace scoria::vulkan
