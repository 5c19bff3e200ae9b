// Sliding-window reductions, one axis at a time. Going from the last axis to the first sends a tied maximum's gradient
// to the first in row-major order, as JAX does.
#include "ops/compose.h"

namespace scoria::ops {
namespace {

Tensors foldBack(Backward& b);
Tensors unfoldAgain(Backward& b);

Layout windowsOf(const Layout& rows, int64_t window, int64_t stride) {
  const Dims& pitch = rows.strides;
  return {{rows.shape[0], (rows.shape[1] - window) / stride + 1, window, rows.shape[2]},
          {pitch[0], pitch[1] * stride, pitch[1], pitch[2]},
          rows.offset};
}

// [outer, n, inner] viewed as [outer, windows, window, inner].
constinit const Op kUnfold{"Unfold", Op::Primitive,
                           [](Call& c) -> Tensors {
                             const int64_t window = c.integer();
                             return {c[0].viewed(windowsOf(c[0].layout, window, c.integer()))};
                           },
                           foldBack};

// Adds the windows back into place, in slabs within which none overlap.
Tensors runFold(Call& c) {
  const Tensor& windows = c[0];
  const int64_t window = c.integer(), stride = c.integer(), length = c.integer();
  const Dims shape{windows.size(0), length, windows.size(3)};
  const bool tiles = window == stride && windows.size(1) * window == length;
  if (tiles) return {reshape(c.context, windows, shape)};

  const Tensor result = c.context.full(windows.dtype, shape, 0);
  const Layout places = windowsOf(result.layout, window, stride);
  const int axis = windows.size(1) < ceilDiv(window, stride) ? 1 : 2;
  const int64_t slab = axis == 1 ? 1 : stride;
  for (int64_t start = 0; start < windows.size(axis); start += slab) {
    const int64_t size = std::min(slab, windows.size(axis) - start);
    const Operand target = result.viewed(places.narrowed(axis, start, size)).operand();
    Sweep sweep{target.layout.shape};
    sweep.store(target,
                sweep.load(target) + sweep.load(windows.viewed(windows.layout.narrowed(axis, start, size)).operand()));
    c.context.launch(std::move(sweep));
  }
  return {result};
}

constinit const Op kFold{"Fold", Op::Primitive, runFold, unfoldAgain};

Tensors foldBack(Backward& b) {
  const int64_t window = b.integer(), stride = b.integer();
  return {b.context.call(kFold, b.gradients, window, stride, b.shapeOf(0)[1])};
}

Tensors unfoldAgain(Backward& b) { return b.context.invoke(kUnfold, b.gradients, b.attributes); }

Tensors runReduceWindow(Call& call) {
  Context& c = call.context;
  const Tensor& init = call[1];
  const int rank = call[0].rank();
  const Combiner combiner = call.combiner();
  const Dims given = call.dims();
  require(given.size() == rank, Status::Shape, "the window ", given, " needs an entry for each axis of ",
          call[0].shape());
  const Dims window = perAxis(given, rank, 1, 1, "window");
  const Dims strides = perAxis(call.dims(), rank, 1, 1, "strides");
  const Dims low = call.dims(), high = call.dims();
  needSameDType(call[0], init);
  needRank(init, 0, "initial value");

  const auto isZero = [](const Dims& dims) { return std::ranges::all_of(dims, [](int64_t n) { return n == 0; }); };
  const bool padded = !isZero(perAxis(low, rank, 0, -kMaxElements, "low padding")) ||
                      !isZero(perAxis(high, rank, 0, -kMaxElements, "high padding"));
  Tensor x = padded ? c.call(kPad, call.inputs, low, high, Dims{}) : call[0];
  const DType dtype = combiner <= Combiner::Mul ? computeType(init.dtype) : init.dtype;
  for (int axis = rank - 1; axis >= 0; --axis) {
    const int64_t n = x.size(axis);
    if (window[axis] > n || x.count() == 0) {
      x = narrow(c, x, axis, 0, window[axis] > n ? 0 : (n - window[axis]) / strides[axis] + 1);
    } else if (window[axis] > 1 || strides[axis] > 1) {
      const int64_t outer = x.shape().slice(0, axis).product();
      const Tensor windows =
          c.call(kUnfold, {reshape(c, x, {outer, n, x.count() / outer / n})}, window[axis], strides[axis]);
      x = reshape(c, c.call(kReduce, {windows}, combiner, Dims{2}, false, dtype, true),
                  x.shape().with(axis, windows.size(1)));
    }
  }
  const auto finish = [&](Expr folded, Expr first) {
    if (combiner <= Combiner::Mul) return compute(codeOf(combiner), folded, first);
    return select(either(isNaN(first), combiner == Combiner::Max ? first > folded : first < folded), first, folded);
  };
  return {map(c, init.dtype, finish, x, init)};
}

}  // namespace

constinit const Op kReduceWindow{"ReduceWindow", Op::Composite, runReduceWindow};

}  // namespace scoria::ops
