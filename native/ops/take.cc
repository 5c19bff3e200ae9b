// The two primitives of indexing, each the other's gradient.
#include <cmath>

#include "ops/compose.h"

namespace scoria::ops {
namespace {

Tensors runTake(Call& c) {
  const Tensor& x = c[0];
  const int axis = c.axis(x.rank());
  Sweep sweep{broadcastShapes(x.shape().with(axis, 1), c[1].shape())};
  const Expr value = sweep.pick(pickable(x, axis), sweep.load(c[1].operand()), sweep.scalar(x.dtype, c.real()));
  return {evaluate(c.context, sweep, value, x.dtype)};
}

Tensors takeGradient(Backward& b) {
  Context& c = b.context;
  const Tensor& g = b.gradient();
  const int axis = b.axis(g.rank());
  const Tensor zeros = uniform(c, g.dtype, g.shape().with(axis, b.shapeOf(0)[axis]), 0);
  return {sumTo(c, put(c, zeros, b.input(1), g, axis, Combiner::Add), b.shapeOf(0)), Tensor{}};
}

Tensors runPut(Call& call) {
  Context& c = call.context;
  const Tensor& indices = call[1];
  const int axis = call.axis(indices.rank());
  const int64_t extent = call[0].size(axis);
  // Indices that vary only along the axis move whole rows. Others become positions in the flattened target.
  const bool byRows = indices.count() == indices.size(axis);
  const Tensor result = c.clone(byRows ? moveAxis(c, call[0], axis, 0) : call[0]);
  const Tensor updates = c.dense(byRows ? moveAxis(c, call[2], axis, 0) : call[2]);
  if (result.count() > 0 && updates.count() > 0) {
    Sweep sweep{byRows ? indices.shape().with(axis, call[2].size(axis)) : updates.shape()};
    Expr place = toIndex(sweep.load(indices.operand()));
    if (!byRows) {
      const Dims& pitch = result.layout.strides;
      const Expr flat = sweep.offsetIn({sweep.shape, pitch.with(axis, 0)}) + place * static_cast<double>(pitch[axis]);
      place = select(both(place >= 0, place < static_cast<double>(extent)), flat, -1);
    }
    const Tensor places = evaluate(c, sweep, place, DType::I32);
    const int64_t width = updates.count() / places.count();
    const Dims before = result.shape().slice(0, byRows ? 0 : axis);
    c.launch({Scatter{call.combiner(), before == updates.shape().slice(0, before.size()) ? before.product() : 1,
                      result.operand({result.count() / width, width}, Access::Update),
                      places.operand(Dims{places.count()}), updates.operand({places.count(), width})}});
  }
  return {byRows ? moveAxis(c, result, 0, axis) : result};
}

// The gradients of one Put, for each of its combiners.
class PutGradient {
 public:
  explicit PutGradient(Backward& b)
      : b_(b), c_(b.context), g_(b.gradient()), axis_(b.axis(g_.rank())), indices_(b.input(1)) {}

  Tensors of(Combiner combiner) {
    switch (combiner) {
      case Combiner::Add: return {g_, {}, b_.wants(2) ? fetch(g_) : Tensor{}};
      case Combiner::Set: return ofSet();
      case Combiner::Mul: return ofMul();
      default: return ofExtreme();
    }
  }

 private:
  Tensor fetch(const Tensor& x, double outside = 0) {
    return expand(c_, take(c_, x, indices_, axis_, outside), b_.shapeOf(2));
  }
  Tensor send(const Tensor& x, const Tensor& updates, Combiner combiner) {
    return put(c_, expand(c_, x, g_.shape()), indices_, expand(c_, updates, b_.shapeOf(2)), axis_, combiner);
  }
  Tensor whereEqual(const Tensor& a, const Tensor& b, const Tensor& x) {
    return map(
        c_, x.dtype, [](Expr left, Expr right, Expr kept) { return select(equal(left, right), kept, 0); }, a, b, x);
  }

  Tensors ofSet() {
    const Tensor turn = positions(c_, b_.shapeOf(2), axis_);
    const Tensor last = send(c_.full(DType::I32, {}, -1), turn, Combiner::Set);
    return {send(g_, c_.full(g_.dtype, {}, 0), Combiner::Set), {}, whereEqual(fetch(last, -1), turn, fetch(g_))};
  }

  // Zeros are counted apart, so that nothing is divided by one.
  Tensors ofMul() {
    const Tensor updates = b_.input(2);
    const Tensor isZero = map(
        c_, DType::I32, [](Expr u) { return equal(u, 0); }, updates);
    const Tensor nonzero = map(
        c_, g_.dtype, [](Expr u) { return select(equal(u, 0), 1, u); }, updates);
    const Tensor zeros = fetch(send(c_.full(DType::I32, {}, 0), isZero, Combiner::Add));
    const Tensor all = fetch(send(c_.call(kMul, {g_, b_.input(0)}), nonzero, Combiner::Mul));
    return {send(g_, updates, Combiner::Mul), {}, whereEqual(zeros, isZero, c_.call(kDiv, {all, nonzero}))};
  }

  // Tied values share the gradient evenly.
  Tensors ofExtreme() {
    const Tensor x = b_.input(0).detached(), updates = b_.input(2).detached(), y = b_.output().detached();
    const Tensor won = fetch(y, NAN);
    // Updates that meet a NaN count too, so that a count of zero marks a NaN that was left alone.
    const auto claims = [](Expr u, Expr best) { return either(equal(u, best), isNaN(best)); };
    const Tensor stayed = map(
        c_, DType::I32, [](Expr before, Expr after) { return equal(before, after); }, x, y);
    const Tensor ties = send(stayed, map(c_, DType::I32, claims, updates, won), Combiner::Add);
    const Tensor share = map(
        c_, g_.dtype, [](Expr g, Expr n) { return g / cast(max(n, 1), g.type()); }, g_, ties);
    const auto own = [](Expr stays, Expr n, Expr part) { return select(either(stays > 0, equal(n, 0)), part, 0); };
    return {map(c_, g_.dtype, own, stayed, ties, share), {}, whereEqual(updates, won, fetch(share))};
  }

  Backward& b_;
  Context& c_;
  const Tensor& g_;
  int axis_;
  Tensor indices_;
};

}  // namespace

constinit const Op kTake{"Take", Op::Primitive, runTake, takeGradient, savesInput(1)};
constinit const Op kPut{"Put", Op::Primitive, runPut,
                        [](Backward& b) {
                          PutGradient gradient(b);
                          return gradient.of(b.combiner());
                        },
                        kSavesInputs | kSavesOutput};

}  // namespace scoria::ops
