// Slices whose starts stay on the device, and are clamped there so that the slice fits.
#include "ops/compose.h"
#include "ops/windows.h"

namespace scoria::ops {
namespace {

void checkWindow(const Tensor& x, const Tensor& starts, const Dims& sizes) {
  needInteger(starts, "starts");
  needShape(starts, {x.rank()}, "starts");
  bool fits = sizes.size() == x.rank();
  for (int axis = 0; fits && axis < x.rank(); ++axis) fits = sizes[axis] >= 0 && sizes[axis] <= x.size(axis);
  require(fits, Status::Shape, "a slice of shape ", sizes, " does not fit in ", x.shape());
}

Expr startOf(Sweep& sweep, const Tensor& starts, int axis, int64_t room) {
  const Expr given = sweep.load(starts.viewed({{}, {}, starts.layout.locate(axis)}).operand());
  return min(max(toIndex(given), 0), static_cast<double>(room));
}

Tensors runDynamicSlice(Call& c) {
  const Tensor& x = c[0];
  Sweep sweep{c.dims()};
  checkWindow(x, c[1], sweep.shape);
  Operand window = x.viewed({sweep.shape, x.layout.strides, x.layout.offset}).operand();
  window.pickStride = 1;
  Expr shift = sweep.scalar(DType::I32, 0);
  for (int axis = 0; axis < x.rank(); ++axis) {
    const int64_t room = x.size(axis) - sweep.shape[axis];
    if (room == 0) continue;
    shift = shift + startOf(sweep, c[1], axis, room) * static_cast<double>(x.layout.strides[axis]);
    window.pickExtent += room * x.layout.strides[axis];
  }
  return {evaluate(c.context, sweep, sweep.pick(window, shift, sweep.scalar(x.dtype, 0)), x.dtype)};
}

// Inputs: x, the update, the starts.
Tensors runDynamicUpdateSlice(Call& c) {
  const Tensor& x = c[0];
  needSameDType(x, c[1]);
  checkWindow(x, c[2], c[1].shape());
  const Tensor update = c.context.dense(c[1]);
  const Dims pitch = Layout::dense(update.shape()).strides;
  Sweep sweep{x.shape()};
  Expr place = sweep.offsetIn({x.shape(), pitch});
  Expr inside = sweep.scalar(DType::Bool, 1);
  for (int axis = 0; axis < x.rank(); ++axis) {
    if (update.size(axis) == x.size(axis)) continue;
    const Expr start = startOf(sweep, c[2], axis, x.size(axis) - update.size(axis));
    const Expr within = cast(sweep.coordinate(axis) - start, DType::U32);
    inside = both(inside, within < static_cast<double>(update.size(axis)));
    place = place - start * static_cast<double>(pitch[axis]);
  }
  Operand flat = update.operand(Dims{});
  flat.pickExtent = update.count();
  flat.pickStride = 1;
  return {evaluate(c.context, sweep, sweep.pick(flat, select(inside, place, -1), sweep.load(x.operand())), x.dtype)};
}

Tensors dynamicSliceGradient(Backward& b) {
  const Tensor& g = b.gradient();
  return {b.context.call(kDynamicUpdateSlice, {uniform(b.context, g.dtype, b.shapeOf(0), 0), g, b.input(1)}), Tensor{}};
}

Tensors dynamicUpdateSliceGradient(Backward& b) {
  Context& c = b.context;
  const Tensor& g = b.gradient();
  Tensors gradients(3);
  if (b.wants(0)) gradients[0] = c.call(kDynamicUpdateSlice, {g, uniform(c, g.dtype, b.shapeOf(1), 0), b.input(2)});
  if (b.wants(1)) gradients[1] = c.call(kDynamicSlice, {g, b.input(2)}, b.shapeOf(1));
  return gradients;
}

}  // namespace

Tensor positionsOfSlice(Stream& stream, const Dims& shape, const Tensor& starts, const Dims& sizes) {
  const Dims pitch = Layout::dense(shape).strides;
  Sweep sweep{sizes};
  Expr place = sweep.offsetIn({sizes, pitch});
  for (int axis = 0; axis < shape.size(); ++axis)
    place = place + startOf(sweep, starts, axis, shape[axis] - sizes[axis]) * static_cast<double>(pitch[axis]);
  return evaluate(stream, sweep, place, DType::I32);
}

constinit const Op kDynamicSlice{"DynamicSlice", Op::Primitive, runDynamicSlice, dynamicSliceGradient, savesInput(1)};
constinit const Op kDynamicUpdateSlice{"DynamicUpdateSlice", Op::Primitive, runDynamicUpdateSlice,
                                       dynamicUpdateSliceGradient, savesInput(2)};

}  // namespace scoria::ops
