#include "tests/gemms.h"

namespace scoria::vulkan {
namespace {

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
    retune(text("units=1,vectors=1,tile=", spelled(tile)));
    checkVariant();
  }
}

TEST_F(Gemms, WithTheLeanTileThatHasSumsOfItsOwn) {
  retune("units=1,vectors=1,tile=128x64x16,lean=1");
  check<float>(DType::F32, {plain(1, 136, 1100), transposed(1, 72, 1100)});
}

TEST_F(Gemms, OfF16) {
  narrowType = DType::F16;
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

// Nineteen rows of tiles make two whole bands and a part of one.
TEST_F(Gemms, InBands) {
  retune("tile=32x32x16");
  check<float>(DType::F32, {plain(2, 600, 9), plain(2, 70, 9)});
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
  retune("vectors=1");
  for (const int64_t rows : {1, 40}) {
    const Gemm gemm{plain(1, rows, 24), plain(1, 36, 24)};
    const auto a = wholeNumbers<float>(rows * 24, -3000, 3000);
    const auto b = wholeNumbers<float>(36 * 24, -9, 9);
    std::vector<uint16_t> halves(b.size());
    std::ranges::transform(b, halves.begin(), floatToHalf);
    const Operand result = array(DType::F32, {1, rows, 36});
    Kernel kernel{
        Gemm{gemm.a, gemm.b, Grouping::None, upload(DType::F32, {rows, 24}, a), upload(DType::F16, {36, 24}, halves)},
        {{1, rows, 36}}};
    kernel.sweep.store(result, emit(kernel.sweep.program, {.code = Code::Product}));
    launch(kernel);
    std::vector<float> want(rows * 36);
    accumulate(gemm, {}, a, b, want);
    EXPECT_TRUE(same(download<float>(result), want));
  }
}

TEST_F(Gemms, LongDepthsAndDiagonals) {
  for (const Dims& s : std::vector<Dims>{{70, 66, 9}, {3, 4, 9}, {18, 17, 40000}, {2, 2, 3000001}}) {
    check<float>(DType::F32, {plain(1, s[0], s[2]), plain(1, s[1], s[2]), Grouping::None}, {}, true);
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
    Kernel kernel{Gemm{plain(shape[0], 100, 100), plain(4, 100, 100), grouping, operand, operand, offsets}, {shape}};
    kernel.sweep.store(array(DType::F32, shape), emit(kernel.sweep.program, {.code = Code::Product}));
    launch(kernel);
  }
}

}  // namespace
}  // namespace scoria::vulkan
