#include "tests/harness.h"

namespace scoria::vulkan {
namespace {

// The shaders whose invocations take four elements at a time.
class WideSweeps : public OnDevice {
 protected:
  // Packed, transposed and broadcast loads and an index, stored in place and summed along the rows.
  template <class T>
  void check(DType dtype, int64_t rows = 37, int64_t columns = 132) {
    const Dims shape{rows, columns};
    auto want = wholeNumbers<T>(shape.product(), -50, 50);
    const auto across = wholeNumbers<T>(shape.product(), -9, 9);
    const auto down = wholeNumbers<T>(rows, -3, 3);
    const Operand x = upload(dtype, shape, want);
    Operand turned = upload(dtype, {columns, rows}, across);
    turned.layout = turned.layout.permuted({1, 0});

    Kernel map{Pointwise{}, {shape}};
    Sweep& sweep = map.sweep;
    const Expr product = sweep.load(turned) * sweep.load(upload(dtype, {rows, 1}, down));
    sweep.store(x, sweep.load(x) + product + cast(sweep.coordinate(1), dtype));
    launch(map);
    const Operand totals = array(DType::I64, {rows});
    Kernel fold{Reduce{Combiner::Add, 1, totals}, {shape}};
    fold.sweep.program.result = cast(fold.sweep.load(x), DType::I64).id;
    launch(fold);

    std::vector<int64_t> wantTotals(rows);
    for (int64_t i = 0; i < shape.product(); ++i) {
      want[i] += across[i % columns * rows + i / columns] * down[i / columns] + i % columns;
      wantTotals[i / columns] += want[i];
    }
    EXPECT_TRUE(same(download<T>(x), want)) << nameOf(dtype);
    EXPECT_TRUE(same(download<int64_t>(totals), wantTotals)) << nameOf(dtype);
  }
};

TEST_F(WideSweeps, OfEveryElementSize) {
  retune("units=1,vectors=1");
  check<int8_t>(DType::I8);
  check<int16_t>(DType::I16);
  check<float>(DType::F32);
  check<int64_t>(DType::I64);
}

TEST_F(WideSweeps, TransposeInSquares) {
  retune("units=1,vectors=1");
  check<float>(DType::F32, 96, 160);
}

TEST_F(WideSweeps, ScanAndDrawAsNarrowOnesDo) {
  const auto values = wholeNumbers<float>(3 * 2052, -3, 3);
  const auto resultsWith = [&](const char* settings) {
    retune(settings);
    const Operand state = upload<uint64_t>(DType::U64, {2}, {5, 6});
    const std::array results{array(DType::F32, {3, 2052}), array(DType::F32, {516}), array(DType::Bool, {516})};
    launch({Scan{Combiner::Add, upload(DType::F32, {3, 2052}, values), results[0]}});
    launch({Philox{.state = state, .result = results[1]}});
    launch({Philox{.kind = Philox::Keep, .shift = 0.5F, .state = state, .result = results[2]}});
    return std::array{download<uint8_t>(results[0]), download<uint8_t>(results[1]), download<uint8_t>(results[2])};
  };
  const auto narrow = resultsWith("vectors=0");
  const auto wide = resultsWith("vectors=1");
  for (size_t i = 0; i < wide.size(); ++i) EXPECT_TRUE(same(wide[i], narrow[i])) << i;
}

}  // namespace
}  // namespace scoria::vulkan
