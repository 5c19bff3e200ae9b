// Matrix products.
#include <cmath>

#include "ops/elementwise.h"
#include "ops/rounding.h"

namespace scoria::ops {
namespace {

void checkInnerSizes(const Tensor& a, const Tensor& b, int64_t left, int64_t right) {
  require(left == right, Status::Shape, "inner sizes differ: left ", a.shape(), ", right ", b.shape());
}

void checkInner(const Tensor& a, const Tensor& b, int64_t left, int64_t right) {
  needSameDType(a, b);
  checkInnerSizes(a, b, left, right);
}

void checkMatMulNT(const Tensor& a, const Tensor& b) {
  needRank(a, 2, "left matrix");
  needRank(b, 2, "right matrix");
  checkInner(a, b, a.size(1), b.size(1));
}

Tensors runMatMulNT(Call& c) {
  checkMatMulNT(c[0], c[1]);
  return {product(c.context, c[0], c[1], 0, 1, asksRounding(c))};
}

// Inputs: a, b, then those of the row scale, the column scale and the diagonal that are present.
// Integers: for each scale 0 (absent), 1 (multiply) or 2 (divide); then whether each of the lower bound, the upper
// bound, the exponent and the diagonal is present. Reals: alpha, beta, then those of the three that are present.
Tensors runEpilogue(Call& call) {
  Context& c = call.context;
  const Tensor& a = call[0];
  const Tensor& b = call[1];
  checkMatMulNT(a, b);
  needFloat(a);
  Tensors inputs{a, b};
  const auto nextVector = [&](int64_t length, const char* role) {
    const Tensor& given = call[inputs.size()];
    needSameDType(a, given);
    require(given.count() == length && (length == 1 || given.shape().contains(length)), Status::Shape, "the ", role,
            " must be a vector of length ", length, ", got shape ", given.shape());
    return given;
  };

  Program program;
  Expr y = emit(program, {.code = Code::Load, .type = computeType(a.dtype)});
  const double alpha = call.real(), beta = call.real();
  if (alpha != 1) y = y * alpha;
  if (beta != 0) y = y + beta;
  for (const bool byRow : {true, false}) {
    const int64_t mode = call.integer();
    if (mode == 0) continue;
    const int64_t length = (byRow ? a : b).size(0);
    inputs.push_back(
        reshape(c, nextVector(length, byRow ? "row scale" : "column scale"), byRow ? Dims{length, 1} : Dims{length}));
    const Expr scale =
        emit(program, {.code = Code::Load, .type = a.dtype, .slot = static_cast<int16_t>(inputs.size() - 2)});
    y = mode == 1 ? y * scale : y / scale;
  }
  for (const auto clamp : {atLeast, atMost}) {
    if (!call.flag()) continue;
    const double bound = call.real();
    y = std::isnan(bound) ? y + bound : clamp(y, bound);
  }
  if (call.flag()) y = powerOf(y, call.real());
  emit(program, {.code = Code::Store, .type = a.dtype, .slot = static_cast<int16_t>(inputs.size() - 1)}, y);
  if (!call.flag()) return {c.call(kProduct, inputs, 0, 1, false, asksRounding(call), program)};

  const int64_t length = std::min(a.size(0), b.size(0));
  const Tensor given = nextVector(length, "diagonal");
  require(!c.tracks(given), Status::Argument, "the diagonal is written in place, so it cannot require grad");
  const Tensor diagonal = given.viewed(*given.layout.reshaped({length}));
  const bool overlaps =
      std::ranges::any_of(inputs, [&](const Tensor& x) { return x.operand().overlaps(diagonal.operand()); });
  inputs.push_back(overlaps ? c.empty(a.dtype, {length}) : diagonal);
  const Tensor result = c.call(kProduct, inputs, 0, 1, true, asksRounding(call), program);
  if (overlaps) c.invoke(kCopyFrom, {diagonal, inputs.back()}, {});
  return {result};
}

// [..., M, K] times [..., K, N], with the leading axes broadcast.
Tensors runMatMul(Call& call) {
  Context& c = call.context;
  const Tensor& a = call[0];
  const Tensor& b = call[1];
  needLeastRank(a, 2, "left matrix");
  needLeastRank(b, 2, "right matrix");
  checkInner(a, b, a.shape().back(), b.size(b.rank() - 2));
  const Tensor turned = moveAxis(c, b, b.rank() - 2, b.rank() - 1);
  if (b.rank() == 2) return {product(c, a, turned, 0, 1, asksRounding(call))};
  const Dims batch = broadcastShapes(a.shape().slice(0, a.rank() - 2), b.shape().slice(0, b.rank() - 2));
  const auto batched = [&](const Tensor& x) { return expand(c, x, batch + x.shape().slice(x.rank() - 2, x.rank())); };
  return {product(c, batched(a), batched(turned), batch.size(), 1, asksRounding(call))};
}

// Inputs: x [..., K], the weight [N, K], and optionally a bias [N].
Tensors runLinear(Call& c) {
  const Tensor& x = c[0];
  needLeastRank(x, 1);
  needRank(c[1], 2, "weight");
  const Tensor weight = weightFor(c.context, x, c[1]);
  checkInnerSizes(x, weight, x.shape().back(), weight.size(1));
  if (c.inputs.size() == 2) return {product(c.context, x, weight, 0, 1, asksRounding(c))};
  const Tensor bias = weightFor(c.context, x, c[2]);
  needShape(bias, {weight.size(0)}, "bias");
  const auto addBias = [](Expr y, Expr b) { return y + b; };
  const Program epilogue = programOf(x.dtype, addBias, computeType(x.dtype), bias.dtype);
  return {c.context.call(kProduct, {x, weight, bias}, 0, 1, false, asksRounding(c), epilogue)};
}

Tensors runDotGeneral(Call& c) {
  const Tensor& a = c[0];
  const Tensor& b = c[1];
  const Dims aDepth = c.dims(), bDepth = c.dims(), aBatch = c.dims(), bBatch = c.dims();
  needSameDType(a, b);
  const Dims aUsed = checkAxes(aBatch + aDepth, a.rank());
  const Dims bUsed = checkAxes(bBatch + bDepth, b.rank());
  require(aBatch.size() == bBatch.size() && a.shape().select(aUsed) == b.shape().select(bUsed), Status::Shape,
          "batch and contracting sizes differ: left ", a.shape(), " on ", aBatch, " and ", aDepth, ", right ",
          b.shape(), " on ", bBatch, " and ", bDepth);
  const int batch = aBatch.size();
  const auto arranged = [&](const Tensor& x, const Dims& used) {
    return permute(c.context, x, used.slice(0, batch) + otherAxes(used, x.rank()) + used.slice(batch, used.size()));
  };
  return {product(c.context, arranged(a, aUsed), arranged(b, bUsed), batch, aDepth.size(), asksRounding(c))};
}

}  // namespace

constinit const Op kMatMulNT{"MatMulNT", Op::Composite, runMatMulNT};
constinit const Op kMatMulNTEpilogue{"MatMulNTEpilogue", Op::Composite, runEpilogue};
constinit const Op kMatMul{"MatMul", Op::Composite, runMatMul};
constinit const Op kLinear{"Linear", Op::Composite, runLinear};
constinit const Op kDotGeneral{"DotGeneral", Op::Composite, runDotGeneral};

}  // namespace scoria::ops
