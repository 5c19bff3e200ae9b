#include "tests/harness.h"

namespace scoria::vulkan {
namespace {

// The shaders whose invocations take four elements at a time.
class WideSweeps : public OnDevice {
 protected:
  static constexpr int64_t kRows = 37;
  static constexpr int64_t kColumns = 132;

  // Packed, transposed and broadcast loads and an index, stored in place and summed along the rows.
  template <class T>
  void check(DType dtype) {
    const Dims shape{kRows, kColumns};
    auto want = wholeNumbers<T>(shape.product(), -50, 50);
    const auto across = wholeNumbers<T>(shape.product(), -9, 9);
    const auto down = wholeNumbers<T>(kRows, -3, 3);
    const Operand x = upload(dtype, shape, want);
    Operand turned = upload(dtype, {kColumns, kRows}, across);
    turned.layout = turned.layout.permuted({1, 0});

    Kernel map{Pointwise{}, {}, {shape}};
    Sweep& sweep = map.sweep;
    const Expr product = sweep.load(turned) * sweep.load(upload(dtype, {kRows, 1}, down));
    sweep.store(x, sweep.load(x) + product + cast(sweep.coordinate(1), dtype));
    launch(map);
    const Operand totals = array(DType::I64, {kRows});
    Kernel fold{Reduce{Combiner::Add, 1}, {totals}, {shape}};
    fold.sweep.program.result = cast(fold.sweep.load(x), DType::I64).id;
    launch(fold);

    std::vector<int64_t> wantTotals(kRows);
    for (int64_t i = 0; i < shape.product(); ++i) {
      want[i] += across[i % kColumns * kRows + i / kColumns] * down[i / kColumns] + i % kColumns;
      wantTotals[i / kColumns] += want[i];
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

}  // namespace
}  // namespace scoria::vulkan
