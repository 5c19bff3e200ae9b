#include <cmath>

#include "ops/compose.h"
#include "ops/range.h"

namespace scoria::ops {
namespace {

template <bool kLogarithm>
Tensors runSoftmax(Call& call) {
  Context& c = call.context;
  const Tensor& x = call[0];
  needFloat(x);
  needElements(x);
  const int axis = call.axis(x.rank());
  const int64_t n = x.size(axis);
  if (x.dtype == DType::F32 && axis == x.rank() - 1 && n <= c.backend().longestFusedRow()) {
    const Tensor rows = c.dense(x), result = c.empty(x.dtype, x.shape());
    const Dims shape{x.count() / n, n};
    c.launch({Rowwise{.kind = kLogarithm ? Rowwise::LogSoftmax : Rowwise::Softmax,
                      .input = rows.operand(shape),
                      .result = result.operand(shape, Access::Write)}});
    return {result};
  }
  const Tensor top = reduce(c, x, Combiner::Max, {axis});
  Sweep sweep{x.shape()};
  const Expr weight = exp(sweep.load(x.operand()) - sweep.load(top.operand()));
  Tensor total = fold(c, std::move(sweep), weight, Combiner::Add, {axis}, computeType(x.dtype));
  if (kLogarithm) total = c.call(kLog, {total});
  return {map(
      c, x.dtype, [](Expr v, Expr m, Expr s) { return kLogarithm ? v - m - s : exp(v - m) / s; }, x, top, total)};
}

Tensor wideSum(Context& c, const Tensor& x, int axis) {
  return c.call(kReduce, {x}, Combiner::Add, Dims{axis}, true, computeType(x.dtype), false);
}

Tensors softmaxGradient(Backward& b) {
  Context& c = b.context;
  const Tensor y = b.output();
  const Tensor mean = wideSum(c, c.call(kMul, {b.gradient(), y}), b.axis(y.rank()));
  return {map(
      c, y.dtype, [](Expr g, Expr p, Expr m) { return (g - m) * p; }, b.gradient(), y, mean)};
}

Tensors logSoftmaxGradient(Backward& b) {
  const Tensor y = b.output();
  const Tensor total = wideSum(b.context, b.gradient(), b.axis(y.rank()));
  return {map(
      b.context, y.dtype, [](Expr g, Expr logP, Expr s) { return g - exp(logP) * s; }, b.gradient(), y, total)};
}

Expr counts(Expr label) { return toIndex(label) >= 0; }

// A row that is left out may hold anything, even only -Inf, and still gets a gradient of zero.
Tensors labelledRowsGradient(Backward& b) {
  const Tensor y = b.output(), total = wideSum(b.context, b.gradient(), 1);
  const auto slope = [](Expr g, Expr logP, Expr s, Expr counted) { return g - exp(select(counted, logP, 0)) * s; };
  return {map(b.context, y.dtype, slope, b.gradient(), y, total, map(b.context, DType::Bool, counts, b.input(1))), {}};
}

// Its second input is the labels.
constinit const Op kLogSoftmaxOfLabelled{"LogSoftmax", Op::Primitive, runSoftmax<true>, labelledRowsGradient,
                                         kSavesOutput | savesInput(1)};

// The mean over rows whose label is not negative.
Tensors runCrossEntropy(Call& call) {
  Context& c = call.context;
  const Tensor& logits = call[0];
  needFloat(logits, "logits");
  needLeastRank(logits, 1, "logits");
  needElements(logits, "logits");
  needInteger(call[1], "labels");
  needShape(call[1], logits.shape().without(logits.rank() - 1), "labels");
  const int64_t rows = call[1].count(), classes = logits.shape().back();
  const Tensor labels = reshape(c, checked(c, call[1], Rule::Label, classes), {rows, 1});
  const Tensor logP = c.call(kLogSoftmaxOfLabelled, {widened(c, reshape(c, logits, {rows, classes})), labels}, 1);
  const double scale = headroom(rows);
  const Tensor losses = map(
      c, logP.dtype, [&](Expr x, Expr label) { return select(counts(label), x * -scale, 0); }, take(c, logP, labels, 1),
      labels);
  const auto divide = [&](Expr total, Expr count) { return total / (cast(count, total.type()) * scale); };
  return {reshape(c, map(c, logits.dtype, divide, sum(c, losses, {0}), sum(c, map(c, DType::U32, counts, labels), {0})),
                  {1})};
}

}  // namespace

constinit const Op kSoftmax{"Softmax", Op::Primitive, runSoftmax<false>, softmaxGradient, kSavesOutput};
constinit const Op kLogSoftmax{"LogSoftmax", Op::Primitive, runSoftmax<true>, logSoftmaxGradient, kSavesOutput};
constinit const Op kCrossEntropy{"CrossEntropy", Op::Composite, runCrossEntropy};

}  // namespace scoria::ops
