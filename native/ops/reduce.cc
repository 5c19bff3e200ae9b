#include "ops/compose.h"
#include "ops/range.h"

namespace scoria::ops {
namespace {

Dims withOnes(Dims shape, const Dims& axes) {
  for (const int64_t axis : axes) shape[axis] = 1;
  return shape;
}

// Attributes: the combiner, the axes, whether to keep them, the result's dtype (whose compute type accumulates), and
// whether the first of tied extremes takes all their gradient.
Tensors runReduce(Call& c) {
  const Tensor& x = c[0];
  const Combiner combiner = c.combiner();
  const Dims axes = checkAxes(c.dims(), x.rank());
  const bool keep = c.flag();
  const DType dtype = c.dtype();
  Sweep sweep{x.shape()};
  const Expr value = cast(sweep.load(x.operand()), computeType(dtype));
  const Tensor result = fold(c.context, std::move(sweep), value, combiner, axes, dtype);
  return {keep ? result : result.viewed(Layout::dense(x.shape().select(otherAxes(axes, x.rank()))))};
}

// For each element of [rows, n], the product of the others in its row. It halves the rows instead of dividing, so
// zeros are no special case.
Tensor productOfOthers(Context& c, const Tensor& x) {
  const int64_t rows = x.size(0), n = x.size(1), half = ceilDiv(n, 2);
  if (n == 1) return uniform(c, x.dtype, x.shape(), 1);
  const Tensor even = n % 2 == 0 ? x : c.call(kPad, {x, c.full(x.dtype, {}, 1)}, Dims{0, 0}, Dims{0, 1}, Dims{});
  const Tensor left = narrow(c, even, 1, 0, half), right = narrow(c, even, 1, half, half);
  const Tensor outside = productOfOthers(c, c.call(kMul, {left, right}));
  const Tensor joined = c.call(kConcat, {c.call(kMul, {outside, right}), c.call(kMul, {outside, left})}, 1);
  return reshape(c, narrow(c, joined, 1, 0, n), {rows, n});
}

Tensor productGradient(Context& c, const Tensor& x, const Tensor& g, const Dims& axes) {
  const Dims arrangement = otherAxes(axes, x.rank()) + axes;
  const Tensor moved = permute(c, widened(c, x), arrangement);
  const Tensor others = productOfOthers(c, reshape(c, moved, {g.count(), x.count() / g.count()}));
  const Tensor placed = permute(c, reshape(c, others, moved.shape()), inversePermutation(arrangement));
  return map(
      c, x.dtype, [](Expr a, Expr b) { return a * b; }, placed, g);
}

Tensor extremeGradient(Context& c, const Tensor& x, const Tensor& y, const Tensor& g, const Dims& axes,
                       bool firstWins) {
  Sweep sweep{x.shape()};
  const Expr candidate = sweep.load(x.operand());
  const Expr wins = equal(candidate, sweep.load(y.operand()));
  if (firstWins) {
    const int axis = static_cast<int>(axes[0]);
    const Expr place = select(either(wins, isNaN(candidate)), sweep.coordinate(axis), INT32_MAX);
    const Tensor first = fold(c, std::move(sweep), place, Combiner::Min, axes, DType::I32);
    return map(
        c, x.dtype, [](Expr at, Expr winner, Expr weight) { return select(equal(at, winner), weight, 0); },
        positions(c, x.shape(), axis), first, g);
  }
  const Tensor ties = fold(c, std::move(sweep), wins, Combiner::Add, axes, DType::U32);
  return map(
      c, x.dtype,
      [](Expr value, Expr best, Expr count, Expr weight) {
        return weight / cast(count, weight.type()) * cast(equal(value, best), weight.type());
      },
      x.detached(), y.detached(), ties, g);
}

Tensors reduceGradient(Backward& b) {
  Context& c = b.context;
  const Tensor& x = b.outline(0);
  if (x.count() == 0) return {Tensor{}};
  const Combiner combiner = b.combiner();
  const Dims axes = checkAxes(b.dims(), x.rank());
  const Dims kept = withOnes(x.shape(), axes);
  const Tensor g = reshape(c, b.gradient(), kept);
  if (combiner == Combiner::Add) return {expand(c, toDType(c, g, x.dtype), x.shape())};
  if (combiner == Combiner::Mul) return {productGradient(c, b.input(0), g, axes)};
  return {extremeGradient(c, b.input(0), reshape(c, b.output().detached(), kept), g, axes,
                          b.attributes.integers.back() != 0)};
}

// A sum's gradient needs no values, so sums have a record that saves none.
constinit const Op kAddUp{"Reduce", Op::Primitive, runReduce, reduceGradient};
constinit const Op kCombine{"Reduce", Op::Primitive, runReduce, reduceGradient, kSavesInputs | kSavesOutput};

// Attribute: the axes, which stay.
Tensors runAverage(Call& c) {
  const Tensor& x = c[0];
  const Dims axes = c.dims();
  const int64_t count = x.shape().select(axes).product();
  const double scale = x.dtype == DType::F16 ? 1 : headroom(count);
  Sweep sweep{x.shape()};
  const Expr value = sweep.load(x.operand());
  const Expr term = scale == 1 ? value : value * scale;
  const Tensor total = fold(c.context, std::move(sweep), term, Combiner::Add, axes, computeType(x.dtype));
  return {map(
      c.context, x.dtype, [&](Expr sum) { return sum / (static_cast<double>(count) * scale); }, total)};
}

Tensors averageGradient(Backward& b) {
  const auto count = static_cast<double>(b.shapeOf(0).select(b.dims()).product());
  return {expand(b.context, b.context.call(kDivScalar, {b.gradient()}, count), b.shapeOf(0))};
}

constinit const Op kAverage{"Mean", Op::Primitive, runAverage, averageGradient};

// oa's rule: -1 folds everything to shape [1], and any other axis stays with extent 1.
template <class F>
Tensor foldDim(Call& c, const F& foldAxes) {
  const Tensor& x = c[0];
  const int64_t dim = c.integer();
  needElements(x);
  require(dim >= -1 && dim < x.rank(), Status::Argument, "dim must be AllAxes (-1) or an axis of ", x.shape(), ", got ",
          dim);
  const Tensor result = foldAxes(dim < 0 ? Dims::range(0, x.rank()) : Dims{dim});
  return dim < 0 ? reshape(c.context, result, {1}) : result;
}

Tensor foldDim(Call& c, Combiner combiner, DType dtype) {
  return foldDim(c,
                 [&](const Dims& axes) { return c.context.call(kReduce, {c[0]}, combiner, axes, true, dtype, false); });
}

Tensors runMean(Call& c) {
  needFloat(c[0]);
  return {foldDim(c, [&](const Dims& axes) { return c.context.call(kAverage, {c[0]}, axes); })};
}

// The sum of everything as F32, by way of a type in which it cannot wrap.
Tensors runTotal(Call& call) {
  Context& c = call.context;
  const Tensor& x = call[0];
  const auto total = [&](DType dtype, const auto& part) {
    Sweep sweep{x.shape()};
    const Expr value = cast(part(sweep.load(x.operand())), dtype);
    return reshape(c, fold(c, std::move(sweep), value, Combiner::Add, Dims::range(0, x.rank()), dtype), {});
  };
  if (isFloat(x.dtype) || sizeOf(x.dtype) < 8) {
    return {toDType(c, total(isFloat(x.dtype) ? computeType(x.dtype) : DType::I64, std::identity()), DType::F32)};
  }
  // The halves of 64-bit integers are summed apart, and joined as integers where the sum fits.
  constexpr double kHalf = 0x1p32;
  const auto join = [&](Expr highs, Expr lows) {
    const Expr high = highs + lows / kHalf;
    return select(abs(high) < 0x1p30, cast(highs * kHalf + lows, DType::F32), cast(high, DType::F32) * kHalf);
  };
  return {map(c, DType::F32, join, total(DType::I64, [&](Expr v) { return v / kHalf; }),
              total(DType::I64, [&](Expr v) { return v % kHalf; }))};
}

}  // namespace

Tensor fold(Stream& stream, Sweep sweep, Expr value, Combiner combiner, const Dims& axes, DType dtype) {
  const Dims shape = withOnes(sweep.shape, axes);
  if (sweep.shape.product() == 0) {
    const bool lowestBool = dtype == DType::Bool && combiner == Combiner::Max;
    return stream.full(dtype, shape, lowestBool ? 0 : identityOf(combiner));
  }
  Tensor result = stream.empty(dtype, shape);
  const Dims kept = otherAxes(axes, shape.size());
  sweep.permute(kept + otherAxes(kept, shape.size()));
  sweep.program.result = value.id;
  stream.launch({Reduce{combiner, kept.size(), result.operand(Access::Write)}, std::move(sweep)});
  return result;
}

Tensor sumTo(Context& c, const Tensor& x, const Dims& shape) {
  const Dims aligned = Dims::filled(x.rank() - shape.size(), 1) + shape;
  Dims axes;
  for (int axis = 0; axis < x.rank(); ++axis) {
    if (aligned[axis] != x.size(axis)) axes.push(axis);
  }
  return reshape(c, axes.empty() ? x : sum(c, x, axes), shape);
}

constinit const Op kReduce{"Reduce", Op::Composite, [](Call& c) {
                             return c.context.invoke(c.combiner() == Combiner::Add ? kAddUp : kCombine, c.inputs,
                                                     c.attributes);
                           }};
constinit const Op kSum{"Sum", Op::Composite,
                        [](Call& c) -> Tensors { return {foldDim(c, Combiner::Add, c[0].dtype)}; }};
constinit const Op kMax{"Max", Op::Composite,
                        [](Call& c) -> Tensors { return {foldDim(c, Combiner::Max, c[0].dtype)}; }};
constinit const Op kMin{"Min", Op::Composite,
                        [](Call& c) -> Tensors { return {foldDim(c, Combiner::Min, c[0].dtype)}; }};
constinit const Op kMean{"Mean", Op::Composite, runMean};
constinit const Op kTotal{"Total", Op::Opaque, runTotal};

}  // namespace scoria::ops
