#include <cmath>

#include "ops/compose.h"
#include "ops/range.h"

namespace scoria::ops {
namespace {

Dims rowsOf(const Tensor& x) { return {x.count() / x.shape().back(), x.shape().back()}; }

// Inputs: x, the weight, and for LayerNorm the bias. Attribute: epsilon.
bool checkNorm(Call& c) {
  const Tensor& x = c[0];
  const double epsilon = c.real();
  needFloat(x);
  needLeastRank(x, 1);
  for (size_t i = 1; i < c.inputs.size(); ++i) {
    needSameDType(x, c[i]);
    needShape(c[i], {x.shape().back()}, i == 1 ? "weight" : "bias");
  }
  require(std::isfinite(epsilon) && epsilon >= 0, Status::Argument, "epsilon must be finite and at least 0, got ",
          epsilon);
  return x.dtype == DType::F32 && x.count() > 0 && x.shape().back() <= c.context.backend().longestFusedRow();
}

// Rows that are too large to square are scaled down, which leaves their norm as it is if epsilon follows. No F16 is.
Tensor rowScale(Context& c, const Tensor& x) {
  return x.dtype == DType::F16 ? c.full(DType::F32, {}, 1) : safeScale(c, x, {x.rank() - 1});
}

Tensor inverseRoot(Context& c, const Tensor& squares, const Tensor& scale, double epsilon) {
  const auto n = static_cast<double>(squares.shape().back());
  const auto inverse = [&](Expr total, Expr by) {
    return 1 / sqrt(total / n + max(by * epsilon * by, std::min(epsilon, 0x1p-80)));
  };
  return map(c, squares.dtype, inverse, sum(c, squares, {squares.rank() - 1}), scale);
}

Tensors rmsNormByOps(Call& call) {
  Context& c = call.context;
  const Tensor& x = call[0];
  const Tensor scale = rowScale(c, x);
  const Tensor squares = map(
      c, scale.dtype, [](Expr v, Expr by) { return (v * by) * (v * by); }, x, scale);
  const auto normalise = [](Expr v, Expr by, Expr r, Expr w) { return v * by * r * w; };
  return {map(c, x.dtype, normalise, x, scale, inverseRoot(c, squares, scale, call.real()), call[1])};
}

Tensors layerNormByOps(Call& call) {
  Context& c = call.context;
  const Tensor scale = rowScale(c, call[0]);
  const Tensor x = map(
      c, scale.dtype, [](Expr v, Expr by) { return v * by; }, call[0], scale);
  const auto n = static_cast<double>(x.shape().back());
  const Tensor centred = map(
      c, x.dtype, [&](Expr v, Expr s) { return v - s / n; }, x, sum(c, x, {x.rank() - 1}));
  const Tensor squares = map(
      c, x.dtype, [](Expr v) { return v * v; }, centred);
  const auto normalise = [](Expr v, Expr r, Expr w, Expr b) { return v * r * w + b; };
  return {map(c, call[0].dtype, normalise, centred, inverseRoot(c, squares, scale, call.real()), call[1], call[2])};
}

template <Rowwise::Kind kind>
Tensors runNorm(Call& c) {
  Tensors dense;
  for (const Tensor& input : c.inputs) dense.push_back(c.context.dense(input));
  const Tensor& x = dense[0];
  const Tensor result = c.context.empty(x.dtype, x.shape());
  c.context.launch({Rowwise{.kind = kind,
                            .epsilon = static_cast<float>(c.real()),
                            .input = x.operand(rowsOf(x)),
                            .result = result.operand(rowsOf(x), Access::Write),
                            .weight = dense[1].operand(),
                            .bias = kind == Rowwise::LayerNorm ? dense[2].operand() : Operand{}}});
  return {result};
}

// LayerNorm takes its gradient from its composite form.
bool checkLayerNorm(Call& c) {
  return checkNorm(c) && std::ranges::none_of(c.inputs, [&](const Tensor& x) { return c.context.tracks(x); });
}

Tensors rmsNormGradient(Backward& b) {
  Context& c = b.context;
  const Tensor x = c.dense(b.input(0)), weight = c.dense(b.input(1)), g = c.dense(b.gradient());
  const Dims shape = rowsOf(x);
  const Tensor inverseRms = c.empty(x.dtype, {shape[0]});
  Tensors gradients{c.empty(x.dtype, x.shape()), {}};
  c.launch({Rowwise{.kind = Rowwise::RMSNormGradient,
                    .epsilon = static_cast<float>(b.real()),
                    .input = x.operand(shape),
                    .result = gradients[0].operand(shape, Access::Write),
                    .weight = weight.operand(),
                    .upstream = g.operand(shape),
                    .inverseRms = inverseRms.operand(Access::Write)}});
  if (b.wants(1)) {
    Sweep sweep{shape};
    const Expr value =
        sweep.load(g.operand(shape)) * sweep.load(x.operand(shape)) * sweep.load(inverseRms.operand({shape[0], 1}));
    gradients[1] = reshape(c, fold(c, std::move(sweep), value, Combiner::Add, {0}, x.dtype), weight.shape());
  }
  return gradients;
}

}  // namespace

constinit const Op kRMSNorm{"RMSNorm", Op::Primitive, runNorm<Rowwise::RMSNorm>, rmsNormGradient, kSavesInputs,
                            checkNorm, rmsNormByOps};
constinit const Op kLayerNorm{"LayerNorm",    Op::Opaque,    runNorm<Rowwise::LayerNorm>, nullptr, kSavesNothing,
                              checkLayerNorm, layerNormByOps};

}  // namespace scoria::ops
