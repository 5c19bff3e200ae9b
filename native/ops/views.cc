// Ops that share their input's storage. The backward walk places the gradients of slices: see autograd/pieces.h.
#include "ops/compose.h"
#include "runtime/trace.h"

namespace scoria::ops {
namespace {

std::optional<Layout> reshapedLayout(const Tensor& x, const Dims& shape) {
  require(checkShape(shape) == x.count(), Status::Shape, "cannot reshape ", x.shape(), " to ", shape,
          ": the numbers of elements differ");
  return x.layout.reshaped(shape);
}

Tensors runReshape(Call& c) {
  const Dims shape = c.dims();
  if (const auto layout = reshapedLayout(c[0], shape)) return {c[0].viewed(*layout)};
  const Tensor copy = c.context.clone(c[0]);
  if (Trace* trace = c.context.trace()) trace->noteReshapeByCopy(c[0], copy);
  return {copy.viewed(Layout::dense(shape))};
}

Tensors runView(Call& c) {
  const Dims shape = c.dims();
  const auto layout = reshapedLayout(c[0], shape);
  if (Trace* trace = c.context.trace()) trace->noteView(c[0]);
  require(layout.has_value(), Status::Shape, "shape ", c[0].shape(), " with strides ", c[0].layout.strides,
          " cannot be viewed as ", shape, "; Reshape would copy it");
  return {c[0].viewed(*layout)};
}

Tensors reshapeGradient(Backward& b) { return {reshape(b.context, b.gradient(), b.shapeOf(0))}; }

Tensors runPermute(Call& c) {
  const Dims axes = c.dims();
  require(axes.size() == c[0].rank(), Status::Argument, axes, " is not a permutation of the axes of ", c[0].shape());
  return {c[0].viewed(c[0].layout.permuted(checkAxes(axes, c[0].rank())))};
}

Tensors runStridedSlice(Call& c) {
  const Tensor& x = c[0];
  const Dims start = c.dims();
  const Dims limit = c.dims();
  const Dims steps = perAxis(c.dims(), x.rank(), 1, 1, "strides");
  require(start.size() == x.rank() && limit.size() == x.rank(), Status::Shape, "start ", start, " and limit ", limit,
          " need an entry for each axis of ", x.shape());
  Layout layout = x.layout;
  for (int axis = 0; axis < x.rank(); ++axis) {
    require(0 <= start[axis] && start[axis] <= limit[axis] && limit[axis] <= x.size(axis), Status::Argument, "range ",
            start[axis], ":", limit[axis], " is not within axis ", axis, " of ", x.shape());
    layout = layout.narrowed(axis, start[axis], ceilDiv(limit[axis] - start[axis], steps[axis]), steps[axis]);
  }
  return {x.viewed(layout)};
}

Tensors runNarrow(Call& c) {
  const Tensor& x = c[0];
  const int axis = c.axis(x.rank());
  const Dims start = Dims::filled(x.rank(), 0).with(axis, c.integer());
  return {c.context.call(kStridedSlice, {x}, start, x.shape().with(axis, c.integer()), Dims{})};
}

Tensors runSplit(Call& c) {
  const Tensor& x = c[0];
  const int axis = c.axis(x.rank());
  Tensors parts;
  int64_t start = 0;
  for (const int64_t size : c.list()) {
    require(size >= 0 && size <= x.size(axis) - start, Status::Shape, "a part of size ", size, " at ", start,
            " is not within axis ", axis, " of ", x.shape());
    parts.push_back(x.viewed(x.layout.narrowed(axis, start, size)));
    start += size;
  }
  require(start == x.size(axis), Status::Shape, "the sizes add up to ", start, ", not to axis ", axis, " of ",
          x.shape());
  return parts;
}

// Only if every part has a gradient.
Tensors splitGradient(Backward& b) { return {b.context.call(kConcat, b.gradients, b.axis(b.shapeOf(0).size()))}; }

Tensors runBroadcastInDim(Call& c) {
  const Tensor& x = c[0];
  const Dims shape = c.dims();
  Dims axes = c.dims();
  checkShape(shape);
  require(x.rank() <= shape.size(), Status::Shape, "cannot broadcast ", x.shape(), " to ", shape);
  if (axes.empty()) axes = Dims::range(shape.size() - x.rank(), shape.size());
  require(axes.size() == x.rank(), Status::Shape, "dims ", axes, " need an entry for each axis of ", x.shape());
  axes = checkAxes(axes, shape.size());
  for (int i = 0; i < x.rank(); ++i) {
    require(x.size(i) == 1 || x.size(i) == shape[axes[i]], Status::Shape, "cannot broadcast ", x.shape(), " to ", shape,
            " along dims ", axes);
  }
  const Dims added = otherAxes(axes, shape.size());
  const Tensor padded = reshape(c.context, x, x.shape() + Dims::filled(added.size(), 1));
  return {expand(c.context, permute(c.context, padded, inversePermutation(axes + added)), shape)};
}

// Attribute: a dtype of the same size, as which the bits are read.
Tensors runBitCast(Call& c) {
  Tensor view = c[0].detached();
  view.dtype = c.dtype();
  require(sizeOf(view.dtype) == sizeOf(c[0].dtype) && view.dtype != DType::Bool && !view.isEncoded(), Status::DType,
          "the bits of ", c[0].dtype, " cannot be read as ", view.dtype);
  return {view};
}

}  // namespace

constinit const Op kDetach{"Detach", Op::Opaque, [](Call& c) -> Tensors { return {c[0].detached()}; }};
constinit const Op kBitCast{"BitCast", Op::Opaque, runBitCast};

constinit const Op kReshape{"Reshape", Op::Primitive, runReshape, reshapeGradient};
constinit const Op kView{"View", Op::Primitive, runView, reshapeGradient};
constinit const Op kPermute{"Permute", Op::Primitive, runPermute, [](Backward& b) -> Tensors {
                              const Tensor& g = b.gradient();
                              return {permute(b.context, g, inversePermutation(checkAxes(b.dims(), g.rank())))};
                            }};

constinit const Op kExpand{"Expand", Op::Primitive,
                           [](Call& c) -> Tensors {
                             const Dims shape = c.dims();
                             checkShape(shape);
                             needBroadcast(c[0], shape, "input");
                             return {c[0].viewed(c[0].layout.broadcast(shape))};
                           },
                           [](Backward& b) -> Tensors { return {sumTo(b.context, b.gradient(), b.shapeOf(0))}; }};

// The element at a row-major position, as a view of rank 0.
constinit const Op kElement{"Element", Op::Primitive, [](Call& c) -> Tensors {
                              const int64_t position = c.integer();
                              require(position >= 0 && position < c[0].count(), Status::Argument, "index ", position,
                                      " is out of range for shape ", c[0].shape());
                              return {c[0].viewed({{}, {}, c[0].layout.locate(position)})};
                            }};

constinit const Op kStridedSlice{"StridedSlice", Op::Primitive, runStridedSlice};
constinit const Op kNarrow{"Narrow", Op::Composite, runNarrow};
constinit const Op kSplit{"Split", Op::Primitive, runSplit, splitGradient};
constinit const Op kBroadcastInDim{"BroadcastInDim", Op::Composite, runBroadcastInDim};

}  // namespace scoria::ops
