// Ops that make new tensors without arithmetic.
#include "ops/compose.h"

namespace scoria::ops {
namespace {

Tensors runIota(Call& c) {
  const DType dtype = c.dtype();
  Sweep sweep{c.dims()};
  checkShape(sweep.shape);
  return {evaluate(c.context, sweep, sweep.coordinate(c.axis(sweep.shape.size())), dtype)};
}

Tensors runTranspose(Call& c) {
  const int rank = c[0].rank();
  const int first = c.axis(rank);
  const int second = c.axis(rank);
  require(first != second, Status::Argument, "both axes are axis ", first, " of ", c[0].shape());
  return {
      c.context.call(kCopy, {permute(c.context, c[0], Dims::range(0, rank).with(first, second).with(second, first))})};
}

Tensors runConcat(Call& c) {
  const Tensor& first = c[0];
  const int axis = c.axis(first.rank());
  int64_t total = 0;
  for (const Tensor& x : c.inputs) {
    needSameDType(first, x);
    require(x.rank() == first.rank() && x.shape().with(axis, 0) == first.shape().with(axis, 0), Status::Shape,
            "shapes ", first.shape(), " and ", x.shape(), " differ on another axis than ", axis);
    total += x.size(axis);
  }
  const Tensor result = c.context.empty(first.dtype, first.shape().with(axis, total));
  int64_t start = 0;
  for (const Tensor& x : c.inputs) {
    c.context.copy(result.viewed(result.layout.narrowed(axis, start, x.size(axis))), x);
    start += x.size(axis);
  }
  return {result};
}

Tensors concatGradient(Backward& b) {
  const int axis = b.axis(b.gradient().rank());
  std::vector<int64_t> sizes;
  for (size_t i = 0; i < b.inputCount(); ++i) sizes.push_back(b.shapeOf(i)[axis]);
  return b.context.invoke(kSplit, {b.gradient()}, Attributes::of(axis, sizes));
}

struct Padding {
  Dims low, high, interior;

  Padding(AttributeReader& reader, int rank)
      : low(perAxis(reader.dims(), rank, 0, -kMaxElements, "low padding")),
        high(perAxis(reader.dims(), rank, 0, -kMaxElements, "high padding")),
        interior(perAxis(reader.dims(), rank, 0, 0, "interior padding")) {}

  // The elements of an axis that survive cropping.
  Range surviving(int axis, int64_t extent, int64_t padded) const {
    const int64_t step = interior[axis] + 1;
    const int64_t begin = std::min(ceilDiv(std::max<int64_t>(-low[axis], 0), step), extent);
    return {begin, std::clamp(ceilDiv(std::max<int64_t>(padded - low[axis], 0), step), begin, extent)};
  }
};

Tensors runPad(Call& c) {
  const Tensor& x = c[0];
  needSameDType(x, c[1]);
  needRank(c[1], 0, "padding value");
  const Padding padding(c, x.rank());
  Dims shape = x.shape();
  for (int axis = 0; axis < x.rank(); ++axis) {
    shape[axis] +=
        padding.low[axis] + padding.high[axis] + std::max<int64_t>(x.size(axis) - 1, 0) * padding.interior[axis];
    require(shape[axis] >= 0, Status::Shape, "padding ", padding.low, " and ", padding.high, " crops more than all of ",
            x.shape());
  }
  const Tensor result = c.context.empty(x.dtype, shape);
  Layout from = x.layout;
  Layout to = result.layout;
  for (int axis = 0; axis < x.rank(); ++axis) {
    const Range kept = padding.surviving(axis, x.size(axis), shape[axis]);
    const int64_t step = padding.interior[axis] + 1;
    from = from.narrowed(axis, kept.begin, kept.end - kept.begin);
    to = to.narrowed(axis, padding.low[axis] + kept.begin * step, kept.end - kept.begin, step);
  }
  if (to.count() < result.count()) c.context.copy(result, c[1]);
  c.context.copy(result.viewed(to), x.viewed(from));
  return {result};
}

Tensors padGradient(Backward& b) {
  Context& c = b.context;
  const Tensor& g = b.gradient();
  const Dims& shape = b.shapeOf(0);
  const Padding padding(b, g.rank());
  Tensors gradients(2);
  if (b.wants(0) && shape.product() > 0) {
    Dims start = shape, limit = shape, steps = shape, before = shape, after = shape;
    for (int axis = 0; axis < g.rank(); ++axis) {
      const Range kept = padding.surviving(axis, shape[axis], g.size(axis));
      steps[axis] = std::min(padding.interior[axis] + 1, kMaxElements);
      start[axis] = kept.end > kept.begin ? padding.low[axis] + kept.begin * (padding.interior[axis] + 1) : 0;
      limit[axis] = kept.end > kept.begin ? start[axis] + (kept.end - kept.begin - 1) * steps[axis] + 1 : 0;
      before[axis] = kept.begin;
      after[axis] = shape[axis] - kept.end;
    }
    gradients[0] = c.call(kStridedSlice, {g}, start, limit, steps);
    if (gradients[0].shape() != shape)
      gradients[0] = c.call(kPad, {gradients[0], c.full(g.dtype, {}, 0)}, before, after, Dims{});
  }
  if (b.wants(1)) {
    const Tensor isPadding =
        c.invoke(kPad, {uniform(c, DType::Bool, shape, 0), c.full(DType::Bool, {}, 1)}, b.attributes)[0];
    gradients[1] = sumTo(c,
                         map(
                             c, g.dtype, [](Expr padded, Expr x) { return select(padded, x, 0); }, isPadding, g),
                         {});
  }
  return gradients;
}

Tensors runReverse(Call& c) {
  Layout layout = c[0].layout;
  for (const int64_t axis : checkAxes(c.dims(), layout.rank())) {
    layout = layout.narrowed(static_cast<int>(axis), layout.shape[axis] - 1, layout.shape[axis], -1);
  }
  // Negative strides stay inside this kernel: no tensor has them.
  return {c.context.clone(c[0].viewed(layout))};
}

Tensors runRepeatInterleave(Call& c) {
  const Tensor& x = c[0];
  const int64_t repeats = c.integer();
  const int axis = c.axis(x.rank());
  require(repeats > 0 && repeats <= kMaxElements, Status::Argument, "repeats must lie in 1..", kMaxElements, ", got ",
          repeats);
  const Dims shape = x.shape().with(axis, x.size(axis) * repeats);
  const bool empty = checkShape(shape) == 0;
  const int64_t outer = empty ? 0 : x.shape().slice(0, axis + 1).product();
  const int64_t inner = empty ? 0 : x.count() / outer;
  const Tensor repeated = expand(c.context, reshape(c.context, x, {outer, 1, inner}), {outer, repeats, inner});
  return {reshape(c.context, c.context.call(kCopy, {repeated}), shape)};
}

}  // namespace

constinit const Op kFull{"Full", Op::Opaque, [](Call& c) -> Tensors {
                           const DType dtype = c.dtype();
                           return {c.context.full(dtype, c.dims(), c.real())};
                         }};
constinit const Op kIota{"Iota", Op::Opaque, runIota};
constinit const Op kSlice{"Slice", Op::Composite, [](Call& c) -> Tensors {
                            return {c.context.call(kCopy, c.context.invoke(kNarrow, c.inputs, c.attributes))};
                          }};
constinit const Op kTranspose{"Transpose", Op::Composite, runTranspose};
constinit const Op kConcat{"Concat", Op::Primitive, runConcat, concatGradient};
constinit const Op kPad{"Pad", Op::Primitive, runPad, padGradient};
constinit const Op kReverse{"Reverse", Op::Primitive, runReverse,
                            [](Backward& b) { return b.context.invoke(kReverse, b.gradients, b.attributes); }};
constinit const Op kRepeatInterleave{"RepeatInterleave", Op::Composite, runRepeatInterleave};

}  // namespace scoria::ops
