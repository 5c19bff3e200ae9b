// Inputs: q, k and v as [batch, time, head, width], and optionally a Bool mask that broadcasts to
// [batch, head, query, key]. Attributes: whether it is causal, and the scale, or 0 for 1/sqrt(width).
#include <cmath>

#include "ops/compose.h"

namespace scoria::ops {
namespace {

Dims scoreShape(const Dims& q, const Dims& k) { return {q[0], q[2], q[1], k[1]}; }

double scaleOf(const Attributes& attributes, const Dims& q) {
  const double given = attributes.reals.at(0);
  return given != 0 ? given : 1 / std::sqrt(std::max<double>(static_cast<double>(q[3]), 1));
}

Attention settingsOf(AttributeReader& reader, const Dims& q) {
  return {static_cast<float>(scaleOf(reader.attributes, q)), reader.flag()};
}

bool checkAttention(Call& c) {
  const Tensor &q = c[0], &k = c[1], &v = c[2];
  needFloat(q, "queries");
  needRank(q, 4, "queries");
  needRank(k, 4, "keys");
  needRank(v, 4, "values");
  needSameDType(q, k);
  needSameDType(q, v);
  require(q.size(0) == k.size(0) && q.size(3) == k.size(3) && k.shape().without(3) == v.shape().without(3) &&
              k.size(2) > 0 && q.size(2) % k.size(2) == 0,
          Status::Shape, "shapes do not fit as [batch, time, head, width]: q ", q.shape(), ", k ", k.shape(), ", v ",
          v.shape());
  const Attention settings = settingsOf(c, q.shape());
  require(std::isfinite(settings.scale) && settings.scale > 0, Status::Argument,
          "the scale must be finite and positive, got ", double{settings.scale});
  if (c.inputs.size() > 3) {
    require(c[3].dtype == DType::Bool, Status::DType, "the mask must be Bool, got ", c[3].dtype);
    needBroadcast(c[3], scoreShape(q.shape(), k.shape()), "mask");
  }
  return c.context.backend().fusesAttention() && q.dtype == DType::F32 && q.count() > 0 && v.count() > 0;
}

// Which keys each query may see, as a Bool tensor that broadcasts to the scores.
Tensor visibleKeys(Call& call, const Attention& settings, const Dims& shape) {
  Context& c = call.context;
  if (!settings.causal) return call[3];
  const auto ahead = static_cast<double>(shape[3] - shape[2]);
  const Tensor causal = map(
      c, DType::Bool, [&](Expr query, Expr key) { return key <= query + ahead; }, positions(c, shape, 2),
      positions(c, shape, 3));
  return call.inputs.size() > 3 ? c.call(kMinimum, {causal, call[3]}) : causal;
}

// Sums a times b over their last axis, after two of batch, and keeps the sums as wide as they were gathered.
Tensor wideProduct(Context& c, const Tensor& a, const Tensor& b) {
  const DType wide = computeType(a.dtype);
  if (a.dtype == wide) return product(c, a, b, 2, 1);
  const auto same = [](Expr sum) { return sum; };
  return c.call(kProduct, {a, b}, 2, 1, false, programOf(wide, same, wide));
}

// F16 or BF16 values need weights of their own dtype. Lifting keeps those of a long row clear of F16's subnormal
// numbers, but would sink a gradient into them.
Tensor mix(Context& c, const Tensor& weights, const Tensor& values) {
  if (weights.dtype == values.dtype) return product(c, weights, values, 2, 1);
  const double lift = values.dtype == DType::F16 && !c.tracks(weights) && !c.tracks(values) ? 16384 : 1;
  const auto lifted = [&](Expr weight) { return weight * lift; };
  const auto lowered = [&](Expr sum) { return sum * (1 / lift); };
  return c.call(kProduct, {map(c, values.dtype, lifted, weights), values}, 2, 1, false,
                programOf(weights.dtype, lowered, weights.dtype));
}

Tensors attentionByOps(Call& call) {
  Context& c = call.context;
  const Dims &q = call[0].shape(), &k = call[1].shape();
  const Attention settings = settingsOf(call, q);
  const bool masked = call.inputs.size() > 3;
  const double scale = scaleOf(call.attributes, q);
  const int64_t group = q[2] / k[2];
  const Dims shape = scoreShape(q, k);
  const DType dtype = computeType(call[0].dtype);

  // A GPU's matrix units take F16 and BF16 as they are.
  const auto factor = [&](int i) {
    return c.backend().device().kind == DeviceInfo::Cpu ? widened(c, call[i]) : call[i];
  };
  const Tensor queries = permute(c, reshape(c, factor(0), {q[0], q[1], k[2], group, q[3]}), {0, 2, 3, 1, 4});
  Tensor weights = reshape(c, wideProduct(c, queries, permute(c, factor(1), {0, 2, 1, 3})), shape);
  const auto normalised = [&](const Tensor& scores) {
    return scores.count() > 0 ? c.call(kSoftmax, {scores}, -1) : scores;
  };
  if (settings.causal || masked) {
    const Tensor visible = visibleKeys(call, settings, shape);
    // A query that sees no key gets level scores, so that no NaN arises, and then zero weights.
    const Tensor seesAny = visible.rank() > 0 ? reduce(c, visible, Combiner::Max, {visible.rank() - 1}) : visible;
    const auto hide = [&](Expr score, Expr sees, Expr any) {
      return select(sees, score * scale, select(any, score.like(-HUGE_VAL), 0));
    };
    weights = normalised(map(c, dtype, hide, weights, visible, seesAny));
    if (masked || shape[2] > shape[3]) {
      weights = map(
          c, dtype, [](Expr weight, Expr any) { return select(any, weight, 0); }, weights, seesAny);
    }
  } else {
    weights = normalised(c.call(kScale, {weights}, scale));
  }
  const Tensor mixed =
      mix(c, reshape(c, weights, {q[0], k[2], group, q[1], k[1]}), permute(c, factor(2), {0, 2, 3, 1}));
  const Tensor result = c.call(kCast, {permute(c, mixed, {0, 3, 1, 2, 4})}, call[0].dtype);
  return {reshape(c, result, q.with(3, call[2].size(3)))};
}

// `read` holds q, k, v and perhaps the result's gradient.
void launchAttention(Stream& stream, Attention attention, Tensors read, const Tensor& mask) {
  for (Tensor& x : read) {
    if (x.layout.strides[3] != 1) x = stream.clone(x);
  }
  attention.queries = read[0].operand();
  attention.keys = read[1].operand();
  attention.values = read[2].operand();
  if (read.size() > 3) attention.upstream = read[3].operand();
  if (mask) attention.mask = mask.viewed(mask.layout.broadcast(scoreShape(read[0].shape(), read[1].shape()))).operand();
  stream.launch({attention});
}

Tensors runAttention(Call& c) {
  Attention attention = settingsOf(c, c[0].shape());
  Tensors result{c.context.empty(DType::F32, c[0].shape().with(3, c[2].size(3)))};
  attention.result = result[0].operand(Access::Write);
  launchAttention(c.context, attention, {c[0], c[1], c[2]}, c.inputs.size() > 3 ? c[3] : Tensor{});
  return result;
}

Tensors attentionGradient(Backward& b) {
  Attention attention = settingsOf(b, b.shapeOf(0));
  Tensors gradients;
  for (size_t i = 0; i < 3; ++i) gradients.push_back(b.context.empty(DType::F32, b.shapeOf(i)));
  attention.queryGradient = gradients[0].operand(Access::Write);
  attention.keyGradient = gradients[1].operand(Access::Write);
  attention.valueGradient = gradients[2].operand(Access::Write);
  launchAttention(b.context, attention, {b.input(0), b.input(1), b.input(2), b.gradient()},
                  b.inputCount() > 3 ? b.input(3) : Tensor{});
  return gradients;
}

}  // namespace

constinit const Op kAttention{"Attention",  Op::Primitive,  runAttention,  attentionGradient,
                              kSavesInputs, checkAttention, attentionByOps};

}  // namespace scoria::ops
