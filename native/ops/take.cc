// The two primitives of indexing, each the other's gradient.
#include "ops/take.h"

#include <cmath>

namespace scoria::ops {
namespace {

Tensors runTake(Call& c) {
  const int axis = c.axis(c[0].rank());
  return {takeUntracked(c.context, c[0], c[1], axis, {}, c.real())};
}

Tensors takeGradient(Backward& b) {
  Context& c = b.context;
  const Tensor& g = b.gradient();
  const int axis = b.axis(g.rank());
  const Tensor zeros = uniform(c, g.dtype, g.shape().with(axis, b.shapeOf(0)[axis]), 0);
  return {sumTo(c, put(c, zeros, b.input(1), g, axis, Combiner::Add), b.shapeOf(0)), Tensor{}};
}

Tensors runPut(Call& c) {
  const int axis = c.axis(c[1].rank());
  return {putUntracked(c.context, c[0], c[1], c[2], axis, c.combiner(), {})};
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

Tensor takeUntracked(Context& c, const Tensor& x, const Tensor& indices, int axis, IndexRule rule, double outside) {
  Sweep sweep{broadcastShapes(x.shape().with(axis, 1), indices.shape())};
  const Expr index = rule.apply(sweep.load(indices.operand()), x.size(axis));
  const Expr value = sweep.pick(pickable(x, axis), index, sweep.scalar(x.dtype, outside));
  return evaluate(c, sweep, value, x.dtype);
}

Tensor putUntracked(Context& c, const Tensor& x, const Tensor& indices, const Tensor& given, int axis,
                    Combiner combiner, IndexRule rule) {
  const int64_t extent = x.size(axis);
  // Indices that vary only along the axis move whole rows. Others become positions in the flattened target.
  const bool byRows = indices.count() == indices.size(axis);
  // With the axis last, each line of a large target takes its updates in the cache, and on any thread.
  const int last = x.rank() - 1;
  if (!byRows && axis != last && x.shape().slice(axis, x.rank()).product() >= 1 << 17 && extent >= 32 &&
      4 * given.count() >= x.count()) {
    const auto turned = [&](const Tensor& t) { return moveAxis(c, t, axis, last); };
    return moveAxis(c, putUntracked(c, turned(x), turned(indices), turned(given), last, combiner, rule), last, axis);
  }
  const Tensor result = c.clone(byRows ? moveAxis(c, x, axis, 0) : x);
  const Tensor updates = c.dense(byRows ? moveAxis(c, given, axis, 0) : given);
  // The kernel adjusts these itself. It sums a line apart from the target, so that must be short.
  constexpr int64_t kLongestLine = 1 << 19;
  const bool inLines = !byRows && axis == last && rule.wraps && extent <= kLongestLine && indices.dtype == DType::I32 &&
                       indices.shape() == given.shape();
  if (inLines && result.count() > 0 && updates.count() > 0) {
    const Tensor places = c.dense(indices);
    const int64_t lines = result.count() / extent;
    c.launch({Scatter{combiner, lines, result.operand({result.count(), 1}, Access::Update),
                      places.operand({lines, places.count() / lines}), updates.operand({places.count(), 1})}});
  } else if (result.count() > 0 && updates.count() > 0) {
    Sweep sweep{byRows ? indices.shape().with(axis, given.size(axis)) : updates.shape()};
    Expr place = rule.apply(sweep.load(indices.operand()), extent);
    if (!byRows) {
      const Dims& pitch = result.layout.strides;
      const Expr flat = sweep.offsetIn({sweep.shape, pitch.with(axis, 0)}) + place * static_cast<double>(pitch[axis]);
      place = select(both(place >= 0, place < static_cast<double>(extent)), flat, -1);
    }
    const Tensor places = evaluate(c, sweep, place, DType::I32);
    const int64_t width = updates.count() / places.count();
    const Dims before = result.shape().slice(0, byRows ? 0 : axis);
    c.launch({Scatter{combiner, before == updates.shape().slice(0, before.size()) ? before.product() : 1,
                      result.operand({result.count() / width, width}, Access::Update),
                      places.operand(Dims{places.count()}), updates.operand({places.count(), width})}});
  }
  return byRows ? moveAxis(c, result, 0, axis) : result;
}

constinit const Op kTake{"Take", Op::Primitive, runTake, takeGradient, savesInput(1)};
constinit const Op kPut{"Put", Op::Primitive, runPut,
                        [](Backward& b) {
                          PutGradient gradient(b);
                          return gradient.of(b.combiner());
                        },
                        kSavesInputs | kSavesOutput};

}  // namespace scoria::ops
