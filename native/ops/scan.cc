// Running folds.
#include "ops/compose.h"

namespace scoria::ops {
namespace {

// Shaders scan only 32-bit words, so wider integers add a copy that is shifted twice as far each time.
Tensor sumByDoubling(Context& c, Tensor rows) {
  const Tensor zero = c.full(rows.dtype, {}, 0);
  for (int64_t shift = 1; shift < rows.size(1); shift *= 2) {
    rows = c.call(kAdd, {rows, c.call(kPad, {rows, zero}, Dims{0, shift}, Dims{0, -shift}, Dims{})});
  }
  return rows;
}

Tensors runCumSum(Call& call) {
  Context& c = call.context;
  const Tensor& x = call[0];
  const int axis = call.axis(x.rank()), last = x.rank() - 1;
  require(x.dtype != DType::Bool, Status::DType, "cannot count in Bool: cast to an integer type first");
  const int64_t n = x.size(axis);
  if (x.count() == 0 || n == 1) return {c.clone(x)};
  // Unsigned sums wrap.
  const DType type = isFloat(x.dtype) ? computeType(x.dtype) : sizeOf(x.dtype) < 8 ? DType::U32 : DType::U64;
  const Tensor moved = toDType(c, moveAxis(c, x, axis, last), type);
  const Tensor rows = reshape(c, moved, {x.count() / n, n});
  const Tensor sums =
      type != DType::U64 || c.backend().scansU64() ? scan(c, rows, Combiner::Add) : sumByDoubling(c, rows);
  return {c.dense(toDType(c, moveAxis(c, reshape(c, sums, moved.shape()), last, axis), x.dtype))};
}

Tensors cumSumGradient(Backward& b) {
  Context& c = b.context;
  const int axis = b.axis(b.gradient().rank());
  const auto reversed = [&](const Tensor& x) { return c.call(kReverse, {x}, Dims{axis}); };
  return {reversed(c.call(kCumSum, {reversed(b.gradient())}, axis))};
}

}  // namespace

Tensor scan(Stream& stream, const Tensor& x, Combiner combiner) {
  const Tensor input = stream.dense(x);
  Tensor result = stream.empty(x.dtype, x.shape());
  stream.launch({Scan{combiner, input.operand(x.shape()), result.operand(Access::Write)}});
  return result;
}

constinit const Op kCumSum{"CumSum", Op::Primitive, runCumSum, cumSumGradient};

}  // namespace scoria::ops
