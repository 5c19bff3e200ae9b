// The exact product of unsigned bytes and signed ones, on which quantised layers are built.
#include "ops/compose.h"

namespace scoria::ops {
namespace {

constexpr int64_t kPanelColumns = 16;
constexpr int64_t kWordBytes = 4;

// A GEMM of rows whose last axes are the depth, and of dense panels. Its sweep is still empty.
Kernel byteGemm(Context& c, const Tensor& rows, int64_t depthRank, const Tensor& panels) {
  const Dims& shape = rows.shape();
  require(
      depthRank > 0 && depthRank <= rows.rank() && rows.layout.strides.back() == 1 && shape.back() % kWordBytes == 0,
      Status::Shape, "rows of shape ", shape, " do not end in whole words");
  const Factor a = Factor::of(rows.layout, 0, rows.rank() - static_cast<int>(depthRank));
  require(panels.dtype == DType::I8, Status::DType, "the weights must be I8, got ", panels.dtype);
  needRank(panels, 4, "weights");
  needShape(panels, {panels.size(0), a.depth.count() / kWordBytes, kPanelColumns, kWordBytes}, "weights");
  const Factor b = Factor::of(moveAxis(c, panels, 2, 1).layout, 0, 2);
  return {Gemm{a, b, Grouping::None, rows.operand(), panels.operand()}, {{1, a.outer.count(), b.outer.count()}}};
}

// A dense vector with an element for each column.
Tensor perColumn(Context& c, const Tensor& x, DType dtype, const Sweep& sweep) {
  require(x.dtype == dtype, Status::DType, "a term must be ", dtype, ", got ", x.dtype);
  return contiguous(c, reshape(c, x, {sweep.shape[2]}));
}

Tensor finishBytes(Context& c, Kernel kernel, Expr value, const Dims& rowShape) {
  Tensor result = c.empty(value.type(), rowShape + Dims{kernel.sweep.shape[2]});
  kernel.sweep.store(result.operand(kernel.sweep.shape, Access::Write), {&kernel.sweep.program, value.id});
  c.launch(std::move(kernel));
  return result;
}

// After the weights come pairs of I32 terms, one for all rows or for each, and one for each column. The result is the
// I32 product less that of each pair, which is how zero points enter it.
// Attributes: the shape and the strides with which to read the dense x, whose rows may overlap as a convolution's
// patches do, and how many of the last axes are the depth.
Tensor productOfBytes(Call& call, const Tensor& x, const Tensor& panels) {
  Context& c = call.context;
  const Dims shape = call.dims(), strides = call.dims();
  require(strides.size() == shape.size(), Status::Shape, "the strides ", strides, " do not fit the shape ", shape);
  const Range reach = Layout{shape, strides}.span();
  require(reach.begin >= 0 && reach.end <= x.count(), Status::Shape, "the rows reach outside the input ", x.shape());
  const int64_t depthRank = call.integer();
  Kernel kernel = byteGemm(c, x.viewed({shape, strides, x.layout.offset}), depthRank, panels);
  Sweep& sweep = kernel.sweep;
  Expr sum = emit(sweep.program, {.code = Code::Product, .type = DType::I32});
  Tensors terms;
  for (size_t i = 2; i < call.inputs.size(); i += 2) {
    terms.push_back(reshape(c, toDType(c, call[i], DType::I32), {call[i].count() == 1 ? 1 : sweep.shape[1], 1}));
    const Expr ofRow = sweep.load(terms.back().operand());
    terms.push_back(perColumn(c, call[i + 1], DType::I32, sweep));
    sum = sum - ofRow * sweep.load(terms.back().operand());
  }
  return finishBytes(c, kernel, sum, shape.slice(0, shape.size() - static_cast<int>(depthRank)));
}

// After the weights come the I32 sum of each column, its F32 scale, and perhaps a bias. Each row of x is rounded to
// bytes that span its own range, and the result is F32.
Tensor productOfRoundedRows(Call& call, const Tensor& x, const Tensor& panels) {
  Context& c = call.context;
  needRank(x, 2);
  Kernel kernel = byteGemm(c, x, 1, panels);
  Sweep& sweep = kernel.sweep;
  Gemm& gemm = std::get<Gemm>(kernel.family);
  Tensors held{perColumn(c, call[2], DType::I32, sweep), perColumn(c, call[3], DType::F32, sweep)};
  Expr y;
  if (c.backend().extendsGemm()) {
    gemm.columnSums = held[0].operand();
    y = emit(sweep.program, {.code = Code::Product}) * sweep.load(held[1].operand());
  } else {
    const Tensor low = reduce(c, x, Combiner::Min, {1}), high = reduce(c, x, Combiner::Max, {1});
    const auto stepOf = [](Expr least, Expr most) { return max((max(most, 0) - min(least, 0)) / 254, 0x1p-120); };
    const auto zeroOf = [](Expr least, Expr step) { return compute(Code::Ceil, -min(least, 0) * (1 / step)); };
    const auto byteOf = [](Expr value, Expr step, Expr zero) { return value * (1 / step) + (zero + 0.5); };
    const Tensor steps = held.emplace_back(map(c, DType::F32, stepOf, low, high));
    const Tensor zeros = held.emplace_back(map(c, DType::F32, zeroOf, low, steps));
    gemm.left = held.emplace_back(map(c, DType::U8, byteOf, x, steps, zeros)).operand();
    const Expr sum = emit(sweep.program, {.code = Code::Product, .type = DType::I32});
    const Expr zero = cast(sweep.load(zeros.operand()), DType::I32);
    const Expr real = cast(sum - zero * sweep.load(held[0].operand()), DType::F32);
    const Expr step = sweep.load(steps.operand());
    y = real * (step * sweep.load(held[1].operand()));
  }
  if (call.inputs.size() > 4) y = y + sweep.load(held.emplace_back(perColumn(c, call[4], DType::F32, sweep)).operand());
  return finishBytes(c, kernel, y, {x.size(0)});
}

// Inputs: x of U8 or F32, weights of I8 in panels [N / 16, K / 4, 16, 4], and more as above.
Tensors runByteProduct(Call& c) {
  const Tensor x = contiguous(c.context, c[0]), panels = contiguous(c.context, c[1]);
  require(x.dtype == DType::U8 || x.dtype == DType::F32, Status::DType, "the input must be U8 or F32, got ", x.dtype);
  return {(x.dtype == DType::U8 ? productOfBytes : productOfRoundedRows)(c, x, panels)};
}

}  // namespace

constinit const Op kByteProduct{"ByteProduct", Op::Opaque, runByteProduct};

}  // namespace scoria::ops
