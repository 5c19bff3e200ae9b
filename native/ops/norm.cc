#include <cmath>

#include "ops/compose.h"

namespace scoria::ops {
namespace {

Dims rowsOf(const Tensor& x) { return {x.count() / x.shape().back(), x.shape().back()}; }

// Inputs: x and the weight. Attribute: epsilon.
bool checkRMSNorm(Call& c) {
  const Tensor& x = c[0];
  const double epsilon = c.real();
  needFloat(x);
  needLeastRank(x, 1);
  needSameDType(x, c[1]);
  needShape(c[1], {x.shape().back()}, "weight");
  require(std::isfinite(epsilon) && epsilon >= 0, Status::Argument, "epsilon must be finite and at least 0, got ", epsilon);
  return x.dtype == DType::F32 && x.count() > 0 && x.shape().back() <= c.context.backend().longestFusedRow();
}

Tensors rmsNormByOps(Call& call) {
  Context& c = call.context;
  const Tensor& x = call[0];
  const double epsilon = call.real();
  const auto n = static_cast<double>(x.shape().back());
  const Tensor squares = sum(c, map(c, computeType(x.dtype), [](Expr v) { return v * v; }, x), {x.rank() - 1});
  return {map(c, x.dtype, [&](Expr v, Expr s, Expr w) { return v * (1 / sqrt(s / n + epsilon)) * w; }, x, squares, call[1])};
}

Tensors runRMSNorm(Call& c) {
  const Tensor x = c.context.dense(c[0]), weight = c.context.dense(c[1]);
  const Tensor result = c.context.empty(x.dtype, x.shape());
  c.context.launch({Rowwise{Rowwise::RMSNorm, static_cast<float>(c.real())},
                    {x.operand(rowsOf(x)), result.operand(rowsOf(x), Access::Write), weight.operand()}});
  return {result};
}

Tensors rmsNormGradient(Backward& b) {
  Context& c = b.context;
  const Tensor x = c.dense(b.input(0)), weight = c.dense(b.input(1)), g = c.dense(b.gradient());
  const Dims shape = rowsOf(x);
  const Tensor inverseRms = c.empty(x.dtype, {shape[0]});
  Tensors gradients{c.empty(x.dtype, x.shape()), {}};
  c.launch({Rowwise{Rowwise::RMSNormGradient, static_cast<float>(b.real())},
            {x.operand(shape), gradients[0].operand(shape, Access::Write), weight.operand(), g.operand(shape),
             inverseRms.operand(Access::Write)}});
  if (b.wants(1)) {
    Sweep sweep{shape};
    const Expr value = sweep.load(g.operand(shape)) * sweep.load(x.operand(shape)) * sweep.load(inverseRms.operand({shape[0], 1}));
    gradients[1] = reshape(c, fold(c, std::move(sweep), value, Combiner::Add, {0}, x.dtype), weight.shape());
  }
  return gradients;
}

}  // namespace

constinit const Op kRMSNorm{"RMSNorm", Op::Primitive, runRMSNorm, rmsNormGradient, kSavesInputs, checkRMSNorm, rmsNormByOps};

}  // namespace scoria::ops
