// Attention as other ops, which store the scores. A weight of zero does not hide NaN or Inf from a product, so both
// products here leave hidden pairs out. Each one's gradient is made of the two, and so does the same.
#include <cmath>
#include <limits>

#include "kernel/band.h"
#include "ops/attention.h"

namespace scoria::ops {
namespace {

// All tensors here are [batch, head, rows, columns], and `visible` is a Bool that broadcasts to the pairs.
extern const Op kScorePairs, kMixPairs;

Tensor turned(Context& c, const Tensor& x) { return permute(c, x, {0, 1, 3, 2}); }

// a times b transposed, with zero for a hidden pair.
Tensor scorePairs(Context& c, const Tensor& a, const Tensor& b, const Tensor& visible) {
  return visible ? c.call(kScorePairs, {a, b, visible}) : product(c, a, b, 2, 1);
}

// The weights times x, summed over the visible pairs alone.
Tensor mixPairs(Context& c, const Tensor& weights, const Tensor& x, const Tensor& visible) {
  return visible ? c.call(kMixPairs, {weights, x, visible}) : product(c, weights, turned(c, x), 2, 1);
}

Expr ifSeen(Expr value, Expr sees) { return select(sees, value, 0); }
Expr isFinite(Expr x) { return abs(x) < HUGE_VAL; }

Tensors runScorePairs(Call& call) {
  Context& c = call.context;
  return {map(c, call[0].dtype, ifSeen, product(c, call[0], call[1], 2, 1), call[2])};
}

Tensors scorePairsGradient(Backward& b) {
  Context& c = b.context;
  const Tensor visible = b.input(2);
  return {b.wants(0) ? mixPairs(c, b.gradient(), b.input(1), visible) : Tensor{},
          b.wants(1) ? mixPairs(c, turned(c, b.gradient()), b.input(0), turned(c, visible)) : Tensor{}};
}

// The finite terms are summed, and the others counted: they make an infinity if all are that infinity, and else NaN.
Tensors runMixPairs(Call& call) {
  Context& c = call.context;
  const Tensor &weights = call[0], &x = call[1], &visible = call[2];
  const auto mixed = [&](DType dtype, const auto& ofWeight, const auto& ofX) {
    const auto left = [&](Expr weight, Expr sees) { return ifSeen(ofWeight(weight), sees); };
    return mixPairs(c, map(c, dtype, left, weights, visible), map(c, dtype, ofX, x), {});
  };
  const Tensor finite = mixed(
      x.dtype, [](Expr w) { return w; }, [](Expr v) { return select(isFinite(v), v, 0); });
  const Tensor others = mixed(
      DType::F32, [](Expr w) { return w.like(1); }, [](Expr v) { return select(isFinite(v), 0, v.like(1)); });
  const Tensor signs = mixed(
      DType::F32, [](Expr w) { return sign(w); }, [](Expr v) { return select(equal(abs(v), HUGE_VAL), sign(v), 0); });
  const auto join = [](Expr sum, Expr count, Expr lean) {
    const Expr special = select(equal(abs(lean), count), lean * HUGE_VAL, NAN);
    return select(equal(count, 0), sum, sum + cast(special, sum.type()));
  };
  return {map(c, x.dtype, join, finite, others, signs)};
}

Tensors mixPairsGradient(Backward& b) {
  Context& c = b.context;
  const Tensor visible = b.input(2);
  return {b.wants(0) ? scorePairs(c, b.gradient(), b.input(1), visible) : Tensor{},
          b.wants(1) ? mixPairs(c, turned(c, b.input(0)), b.gradient(), turned(c, visible)) : Tensor{}};
}

constinit const Op kScorePairs{"ScorePairs", Op::Primitive, runScorePairs, scorePairsGradient, kSavesInputs};
constinit const Op kMixPairs{"MixPairs", Op::Primitive, runMixPairs, mixPairsGradient, kSavesInputs};

// Absent if nothing can be hidden.
Tensor visiblePairs(Context& c, const AttentionArguments& a) {
  const Dims shape = a.scoreShape();
  Tensor visible = a.mask;
  const auto narrowTo = [&](const Tensor& allowed) {
    visible = visible ? c.call(kMinimum, {visible, allowed}) : allowed;
  };
  if (a.causal || a.window > 0) {
    const Range band = bandOf(a.causal, a.window, shape[2], shape[3]);
    const auto inBand = [&](Expr query, Expr key) {
      return both(key - query >= static_cast<double>(band.begin), key - query < static_cast<double>(band.end));
    };
    narrowTo(map(c, DType::Bool, inBand, positions(c, shape, 2), positions(c, shape, 3)));
  }
  if (a.bias) {
    const auto allows = [](Expr bias) { return differ(bias, -HUGE_VAL); };
    narrowTo(map(c, DType::Bool, allows, a.bias.detached()));
  }
  return visible ? reshape(c, visible, Dims::filled(4 - visible.rank(), 1) + visible.shape()) : visible;
}

Tensor logitsOf(Context& c, const AttentionArguments& a, const Tensor& scores, const Tensor& visible) {
  const auto capped = [&](Expr score) {
    return a.softCap > 0 ? tanh(score * (a.scale / a.softCap)) * a.softCap : score * a.scale;
  };
  if (!visible) return map(c, scores.dtype, capped, scores);
  const auto plain = [&](Expr score, Expr sees) { return select(sees, capped(score), -HUGE_VAL); };
  const auto biased = [&](Expr score, Expr sees, Expr bias) { return select(sees, capped(score) + bias, -HUGE_VAL); };
  return a.bias ? map(c, scores.dtype, biased, scores, visible, widened(c, a.bias))
                : map(c, scores.dtype, plain, scores, visible);
}

// A softmax that the sinks join, and that gives zeros for a row of only -Inf.
Tensor weightsOf(Context& c, const Tensor& logits, const Tensor& sinks) {
  const DType dtype = logits.dtype;
  const double lowest =
      dtype == DType::F64 ? std::numeric_limits<double>::lowest() : std::numeric_limits<float>::lowest();
  const Tensor sink = sinks ? reshape(c, widened(c, sinks), {sinks.count(), 1, 1}) : c.full(dtype, {}, -HUGE_VAL);
  const auto highest = [&](Expr logit, Expr s) { return max(max(logit, s), lowest); };
  const Tensor top = map(c, dtype, highest, reduce(c, logits.detached(), Combiner::Max, {3}), sink.detached());
  const auto raise = [](Expr logit, Expr t) { return exp(logit - t); };
  const Tensor raised = map(c, dtype, raise, logits, top);
  const auto divisor = [&](Expr keys, Expr s, Expr t) {
    const Expr total = keys + raise(s, t);
    return select(equal(total, 0), 1, total);
  };
  const auto divide = [](Expr weight, Expr total) { return weight / total; };
  return map(c, dtype, divide, raised, map(c, dtype, divisor, sum(c, raised, {3}), sink, top));
}

// As [batch, head, time, width], with each head repeated until there are that many.
Tensor byHead(Context& c, const Tensor& x, int64_t heads) {
  Tensor moved = permute(c, widened(c, x), {0, 2, 1, 3});
  const Dims& shape = moved.shape();
  if (shape[1] == heads) return moved;
  const Tensor repeated = expand(c, reshape(c, moved, shape.inserted(2, 1)), shape.inserted(2, heads / shape[1]));
  return reshape(c, repeated, shape.with(1, heads));
}

}  // namespace

Tensors attentionByOps(Call& call) {
  Context& c = call.context;
  const AttentionArguments a(call);
  const int64_t heads = a.q.size(2);
  const Tensor visible = visiblePairs(c, a);
  const Tensor scores = scorePairs(c, byHead(c, a.q, heads), byHead(c, a.k, heads), visible);
  const Tensor weights = weightsOf(c, logitsOf(c, a, scores, visible), a.sinks);
  const Tensor mixed = mixPairs(c, weights, byHead(c, a.v, heads), visible);
  return {contiguous(c, toDType(c, permute(c, mixed, {0, 2, 1, 3}), a.q.dtype))};
}

}  // namespace scoria::ops
