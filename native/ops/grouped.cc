// Products in which each run of rows has a matrix of its own.
#include "ops/rounding.h"

namespace scoria::ops {
namespace {

Tensor launchGrouped(Call& c, Gemm gemm, const GemmFactors& factors, const Dims& sweepShape, const Dims& shape) {
  Tensor result = c.context.empty(c[0].dtype, shape);
  gemm.left = factors.left.operand();
  gemm.right = factors.right.operand();
  gemm.offsets = c[2].operand();
  Kernel kernel{gemm, {sweepShape}};
  kernel.sweep.store(result.operand(sweepShape), emit(kernel.sweep.program, factors.accumulator));
  c.context.launch(std::move(kernel));
  return result;
}

// x [R, D] and weights [E, N, D] give [R, N]. The attribute of both ops is whether the factors are rounded to BF16.
Tensors runByRows(Call& c) {
  const Dims shape{c[0].size(0), c[1].size(1)};
  const GemmFactors factors(c.context, c[0], c[1], c.flag());
  const Gemm gemm{Factor::of(factors.left.layout, 0, 1), Factor::of(factors.right.layout, 1, 2), Grouping::Rows};
  return {launchGrouped(c, gemm, factors, shape.inserted(0, 1), shape)};
}

// y [R, N] and x [R, D] give [E, N, D]: for each group, the sum of its rows' outer products.
Tensors runByDepth(Call& c) {
  const int64_t groups = c[2].count() - 1;
  const auto factorOf = [&](const Tensor& rows) {
    return Factor::of(rows.layout.permuted({1, 0}).broadcast({groups, rows.size(1), rows.size(0)}), 1, 2);
  };
  const Dims shape{groups, c[0].size(1), c[1].size(1)};
  const GemmFactors factors(c.context, c[0], c[1], c.flag());
  return {launchGrouped(c, {factorOf(factors.left), factorOf(factors.right), Grouping::Depth}, factors, shape, shape)};
}

Tensors byRowsGradient(Backward& b);
Tensors byDepthGradient(Backward& b);
constinit const Op kByRows{"GroupedRows", Op::Primitive, runByRows, byRowsGradient, kSavesInputs};
constinit const Op kByDepth{"GroupedDepth", Op::Primitive, runByDepth, byDepthGradient, kSavesInputs};

Tensors byRowsGradient(Backward& b) {
  Context& c = b.context;
  const bool rounds = b.flag();
  Tensors gradients(3);
  if (b.wants(0)) gradients[0] = c.call(kByRows, {b.gradient(), permute(c, b.input(1), {0, 2, 1}), b.input(2)}, rounds);
  if (b.wants(1)) gradients[1] = c.call(kByDepth, {b.gradient(), b.input(0), b.input(2)}, rounds);
  return gradients;
}

Tensors byDepthGradient(Backward& b) {
  Context& c = b.context;
  const bool rounds = b.flag();
  Tensors gradients(3);
  if (b.wants(0)) gradients[0] = c.call(kByRows, {b.input(1), b.gradient(), b.input(2)}, rounds);
  if (b.wants(1)) gradients[1] = c.call(kByRows, {b.input(0), permute(c, b.gradient(), {0, 2, 1}), b.input(2)}, rounds);
  return gradients;
}

Tensors runGroupedMatMulNT(Call& call) {
  Context& c = call.context;
  const Tensor& x = call[0];
  const Tensor weights = weightFor(c, x, call[1]);
  const Tensor& offsets = call[2];
  needRank(x, 2);
  needRank(weights, 3, "weights");
  require(x.size(1) == weights.size(2), Status::Shape, "inner sizes differ: rows ", x.shape(), ", weights ",
          weights.shape());
  require(weights.size(0) > 0, Status::Shape, "the weights ", weights.shape(), " hold no expert");
  needInteger(offsets, "offsets");
  needShape(offsets, {weights.size(0) + 1}, "offsets");
  const bool takenRaw = offsets.dtype == DType::U32 || (offsets.dtype == DType::I32 && c.backend().extendsGemm());
  if (takenRaw && offsets.layout.isDense() && !c.tracks(x) && !c.tracks(weights))
    return {c.call(kByRows, {x, weights, offsets}, asksRounding(call))};
  // Checking the offsets would take a trip to the host, so they are made valid on the device instead.
  const auto withinRows = [&](Expr offset) { return min(max(toIndex(offset), 0), static_cast<double>(x.size(0))); };
  const Tensor ascending =
      scan(c, reshape(c, map(c, DType::I32, withinRows, offsets), {1, offsets.count()}), Combiner::Max);
  return {c.call(kByRows, {x, weights, reshape(c, ascending, offsets.shape())}, asksRounding(call))};
}

}  // namespace

constinit const Op kGroupedMatMulNT{"GroupedMatMulNT", Op::Composite, runGroupedMatMulNT};

}  // namespace scoria::ops
