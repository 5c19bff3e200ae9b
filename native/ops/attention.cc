#include "ops/attention.h"

#include <cmath>

namespace scoria::ops {

AttentionArguments::AttentionArguments(AttributeReader& reader, const std::function<Tensor(size_t)>& input)
    : q(input(0)),
      k(input(1)),
      v(input(2)),
      scale(reader.real()),
      softCap(reader.real()),
      causal(reader.flag()),
      window(reader.integer()) {
  size_t next = 3;
  for (Tensor* optional : {&mask, &bias, &sinks}) {
    if (reader.flag()) *optional = input(next++);
  }
  if (scale == 0 && q.rank() == 4) scale = 1 / std::sqrt(std::max<double>(static_cast<double>(q.size(3)), 1));
}

namespace {

void checkOperands(const Tensor& q, const Tensor& k, const Tensor& v) {
  needFloat(q, "queries");
  needRank(q, 4, "queries");
  needRank(k, 4, "keys");
  needRank(v, 4, "values");
  if (computeType(k.dtype) != q.dtype) needSameDType(q, k);
  needSameDType(k, v);
  require(q.size(0) == k.size(0) && q.size(3) == k.size(3) && k.shape().without(3) == v.shape().without(3) &&
              k.size(2) > 0 && q.size(2) % k.size(2) == 0,
          Status::Shape, "shapes do not fit as [batch, time, head, width]: q ", q.shape(), ", k ", k.shape(), ", v ",
          v.shape());
}

void checkOptions(const AttentionArguments& a) {
  const auto scale = static_cast<float>(a.scale), cap = static_cast<float>(a.softCap);
  require(std::isfinite(scale) && scale > 0, Status::Argument, "the scale must be finite and positive, got ", a.scale);
  require(a.softCap == 0 || (std::isnormal(cap) && cap > 0), Status::Argument,
          "the soft cap must be finite and positive, or 0 for none, got ", a.softCap);
  require(a.window >= 0, Status::Argument, "the window must not be negative, got ", a.window);
  const auto needLogits = [&](const Tensor& x, const char* role) {
    require(computeType(x.dtype) == computeType(a.q.dtype), Status::DType, "the ", role, ", of dtype ", x.dtype,
            ", cannot join the scores of ", a.q.dtype, " queries");
  };
  if (a.mask) {
    require(a.mask.dtype == DType::Bool, Status::DType, "the mask must be Bool, got ", a.mask.dtype);
    needBroadcast(a.mask, a.scoreShape(), "mask");
  }
  if (a.bias) {
    needLogits(a.bias, "bias");
    needBroadcast(a.bias, a.scoreShape(), "bias");
  }
  if (a.sinks) {
    needLogits(a.sinks, "sinks");
    needShape(a.sinks, {a.q.size(2)}, "sinks");
  }
}

bool checkAttention(Call& call) {
  const AttentionArguments a(call);
  checkOperands(a.q, a.k, a.v);
  checkOptions(a);
  const Context& c = call.context;
  // The kernel has gradients for q, k and v alone.
  if (c.tracks(a.bias) || c.tracks(a.sinks)) return false;
  return c.backend().fusesAttention() && a.q.dtype != DType::F64 && a.q.count() > 0 && a.v.count() > 0;
}

// Launches the kernel, whose outputs are set. `upstream` is the result's gradient, or absent for the result itself.
void launchAttention(Context& c, Attention kernel, const AttentionArguments& a, const Tensor& upstream) {
  Tensors held;
  const auto rows = [&](const Tensor& x, DType dtype) {
    const Tensor typed = toDType(c, x, dtype);
    return held.emplace_back(typed.layout.strides.back() == 1 ? typed : c.clone(typed)).operand();
  };
  const auto pairs = [&](const Tensor& x) {
    return held.emplace_back(x.viewed(x.layout.broadcast(a.scoreShape()))).operand();
  };
  kernel.scale = static_cast<float>(a.scale);
  kernel.softCap = static_cast<float>(a.softCap);
  kernel.causal = a.causal;
  kernel.window = a.window;
  kernel.queries = rows(a.q, DType::F32);
  kernel.keys = rows(a.k, upstream ? DType::F32 : a.k.dtype);
  kernel.values = rows(a.v, kernel.keys.dtype);
  if (upstream) kernel.upstream = rows(upstream, DType::F32);
  if (a.mask) kernel.mask = pairs(a.mask);
  if (a.bias) kernel.bias = pairs(widened(c, a.bias));
  if (a.sinks) kernel.sinks = rows(a.sinks, DType::F32);
  c.launch({kernel});
}

Tensors runAttention(Call& call) {
  Context& c = call.context;
  const AttentionArguments a(call);
  const Tensor result = c.empty(DType::F32, a.q.shape().with(3, a.v.size(3)));
  launchAttention(c, {.result = result.operand(Access::Write)}, a, {});
  return {toDType(c, result, a.q.dtype)};
}

Tensors attentionGradient(Backward& b) {
  Context& c = b.context;
  const AttentionArguments a(b, [&](size_t i) { return b.input(i); });
  Tensors gradients;
  for (size_t i = 0; i < 3; ++i) gradients.push_back(c.empty(DType::F32, b.shapeOf(i)));
  launchAttention(c,
                  {.queryGradient = gradients[0].operand(Access::Write),
                   .keyGradient = gradients[1].operand(Access::Write),
                   .valueGradient = gradients[2].operand(Access::Write)},
                  a, b.gradient());
  for (size_t i = 0; i < 3; ++i) gradients[i] = toDType(c, gradients[i], b.outline(i).dtype);
  return gradients;
}

}  // namespace

constinit const Op kAttention{"Attention",  Op::Primitive,  runAttention,  attentionGradient,
                              kSavesInputs, checkAttention, attentionByOps};

}  // namespace scoria::ops
