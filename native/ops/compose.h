// The vocabulary in which composite ops and gradients are written. Unless noted, these are differentiable.
#pragma once

#include <functional>

#include "ops/checks.h"
#include "ops/op.h"

namespace scoria::ops {

// Ops that only other ops call.
extern const Op kMap, kExpand, kTake, kPut, kProduct, kOrder;

inline Tensor reshape(Context& c, const Tensor& x, const Dims& shape) {
  return x.shape() == shape ? x : c.call(kReshape, {x}, shape);
}
inline Tensor permute(Context& c, const Tensor& x, const Dims& axes) {
  return axes == Dims::range(0, x.rank()) ? x : c.call(kPermute, {x}, axes);
}
inline Tensor moveAxis(Context& c, const Tensor& x, int from, int to) {
  return permute(c, x, Dims::range(0, x.rank()).without(from).inserted(to, from));
}
inline Tensor expand(Context& c, const Tensor& x, const Dims& shape) {
  return x.shape() == shape ? x : c.call(kExpand, {x}, shape);
}
inline Tensor narrow(Context& c, const Tensor& x, int axis, int64_t start, int64_t length) {
  return length == x.size(axis) ? x : c.call(kNarrow, {x}, axis, start, start + length);
}
inline Tensor toDType(Context& c, const Tensor& x, DType dtype) {
  return x.dtype == dtype ? x : c.call(kCast, {x}, dtype);
}
inline Tensor widened(Context& c, const Tensor& x) { return toDType(c, x, computeType(x.dtype)); }
inline Tensor contiguous(Context& c, const Tensor& x) {
  return x.layout.isDense() && !x.isEncoded() ? x : c.call(kCopy, {x});
}

// A weight to multiply x by. One of F16 or BF16 may meet an F32 x, and keeps its width unless its own gradient is
// wanted.
inline Tensor weightFor(Context& c, const Tensor& x, const Tensor& weight) {
  if (x.dtype != DType::F32 || computeType(weight.dtype) != DType::F32) needSameDType(x, weight);
  return c.tracks(weight) ? toDType(c, weight, x.dtype) : weight;
}

// A constant that takes one element of memory.
inline Tensor uniform(Context& c, DType dtype, const Dims& shape, double value) {
  return expand(c, c.full(dtype, {}, value), shape);
}
// I32 positions along one axis of a shape, with extent 1 on the others.
inline Tensor positions(Context& c, const Dims& shape, int axis) {
  return c.call(kIota, {}, DType::I32, Dims::filled(shape.size(), 1).with(axis, shape[axis]), axis);
}

// Keeps the reduced axes, with extent 1.
inline Tensor reduce(Context& c, const Tensor& x, Combiner combiner, const Dims& axes) {
  return c.call(kReduce, {x}, combiner, axes, true, x.dtype, false);
}
inline Tensor sum(Context& c, const Tensor& x, const Dims& axes) { return reduce(c, x, Combiner::Add, axes); }
// The gradient of broadcasting from that shape.
Tensor sumTo(Context& c, const Tensor& x, const Dims& shape);

// x along an axis at the indices, which have x's rank and broadcast with it on the other axes.
inline Tensor take(Context& c, const Tensor& x, const Tensor& indices, int axis, double outside = 0) {
  return c.call(kTake, {x, indices}, axis, outside);
}
// A copy of x with the updates combined into it. They differ from x in shape only along the axis.
inline Tensor put(Context& c, const Tensor& x, const Tensor& indices, const Tensor& updates, int axis,
                  Combiner combiner) {
  return c.call(kPut, {x, indices, updates}, axis, combiner);
}
// Sums a [batch..., m..., k...] times b [batch..., n..., k...] over k.
inline Tensor product(Context& c, const Tensor& a, const Tensor& b, int batchRank, int depthRank) {
  return c.call(kProduct, {a, b}, batchRank, depthRank, false);
}
// The I32 positions of the first `kept` elements in sorted order.
inline Tensor order(Context& c, const Tensor& x, int axis, int64_t kept, bool descending, bool nanFirst = false) {
  return c.call(kOrder, {x}, axis, kept, descending, nanFirst);
}

// A program whose load i reads input i and whose one store has that dtype.
template <class F, class... Types>
Program programOf(DType dtype, const F& f, Types... inputTypes) {
  Program program;
  int16_t slot = 0;
  const std::array inputs{emit(program, {.code = Code::Load, .type = inputTypes, .slot = slot++})...};
  Expr result = std::apply(f, inputs);
  if (result.type() != computeType(dtype)) result = cast(result, dtype);
  emit(program, {.code = Code::Store, .type = dtype, .slot = slot}, result);
  return program;
}

// f(Expr...) at each element of the broadcast inputs, in one kernel.
template <class F, class... Inputs>
Tensor map(Context& c, DType dtype, const F& f, const Inputs&... inputs) {
  return c.call(kMap, {inputs...}, programOf(dtype, f, inputs.dtype...));
}

// The rest records no gradient.

// Folds the value over the axes into a new tensor that keeps them, with extent 1.
Tensor fold(Stream& stream, Sweep sweep, Expr value, Combiner combiner, const Dims& axes, DType dtype);
// Stores the value into a new tensor of the sweep's shape.
inline Tensor evaluate(Stream& stream, Sweep& sweep, Expr value, DType dtype) {
  Tensor result = stream.empty(dtype, sweep.shape);
  sweep.store(result.operand(), value);
  stream.launch(std::move(sweep));
  return result;
}
// Running folds along the rows of a matrix.
Tensor scan(Stream& stream, const Tensor& x, Combiner combiner);
// x as Code::Pick reads it: that axis is left to the index.
inline Operand pickable(const Tensor& x, int axis) {
  return {x.storage.get(), x.dtype,
          Access::Read,    {x.shape().with(axis, 1), x.layout.strides, x.layout.offset},
          x.size(axis),    x.layout.strides[axis],
          x.format()};
}
// Readies a tensor for a write in place, and counts the write.
Operand overwrite(const Tensor& target, Access access = Access::Write);

// The gradients of a pointwise program's inputs, one for each entry of `outlines`, from those of its stores.
// It asks `input` only for the values that it needs.
Tensors pullBack(Context& c, const Program& forward, const Tensors& gradients, const Tensors& outlines,
                 const std::vector<bool>& wanted, const std::function<Tensor(size_t)>& input);
Tensors pullBack(Backward& backward, const Program& forward);

// The gradient of each value of a program with respect to a weighted sum of them, appended to it. `adjoints` holds the
// weights on entry; an absent one is zero.
void differentiate(Program& program, std::vector<Expr>& adjoints);

}  // namespace scoria::ops
