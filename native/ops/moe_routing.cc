// From each token's chosen experts to a plan, gates and a load-balancing bias.
#include <cmath>

#include "ops/compose.h"

namespace scoria::ops {
namespace {

int64_t checkRoutes(Call& c) {
  const int64_t experts = c.integer();
  needInteger(c[0]);
  needRank(c[0], 2, "indices");
  needElements(c[0], "indices");
  require(experts > 0 && experts < kMaxElements, Status::Argument, "the number of experts must lie in 1..",
          kMaxElements - 1, ", got ", experts);
  return experts;
}

Tensors runTopKMask(Call& c) {
  const Tensor& indices = c[0];
  const Dims shape{indices.rank() > 0 ? indices.size(0) : 0, checkRoutes(c)};
  checkShape(shape);
  Sweep sweep{shape + Dims{indices.size(1)}};
  const Tensor routes = reshape(c.context, indices, indices.shape().inserted(1, 1));
  const Expr chosen = cast(equal(toIndex(sweep.load(routes.operand())), sweep.coordinate(1)), DType::F32);
  return {reshape(c.context, fold(c.context, std::move(sweep), chosen, Combiner::Max, {2}, DType::F32), shape)};
}

// Results: counts, offsets, and for each packed row its token, expert and slot, then each slot's packed row.
// Routes to no expert come last, with the number of experts as their expert.
Tensors runExpertPlan(Call& call) {
  Context& c = call.context;
  const int64_t experts = checkRoutes(call);
  const Dims routes{call[0].count()};
  const auto keyOf = [&](Expr index) { return min(cast(toIndex(index), DType::U32), static_cast<double>(experts)); };
  const Tensor keys = reshape(c, map(c, DType::U32, keyOf, call[0]), routes);
  const Tensor slots = c.empty(DType::U32, routes);
  const Tensor inverse = c.empty(DType::U32, routes);
  const Tensor offsets = c.empty(DType::U32, {experts + 1});
  c.launch({Bucket{keys.operand(), slots.operand(Access::Write), inverse.operand(Access::Write),
                   offsets.operand(Access::Write)}});
  const Tensor counts = c.call(kSub, {narrow(c, offsets, 0, 1, experts), narrow(c, offsets, 0, 0, experts)});
  const Tensor tokens = c.call(kDivScalar, {slots}, static_cast<double>(call[0].size(1)));
  return {counts, offsets, tokens, take(c, keys, slots, 0), slots, inverse};
}

Tensors runRouteWeights(Call& call) {
  Context& c = call.context;
  needFloat(call[0], "probabilities");
  const Tensor chosen = c.call(kGatherLastDim, call.inputs);
  const auto normalise = [](Expr p, Expr total) { return select(total <= 0, 0, p / select(total <= 0, 1, total)); };
  const Tensor total = c.call(kReduce, {chosen}, Combiner::Add, Dims{1}, true, computeType(chosen.dtype), false);
  return {map(c, chosen.dtype, normalise, chosen, total)};
}

Tensors runRoutingBiasUpdate(Call& c) {
  const Tensor& mask = c[0];
  const Tensor& bias = c[1];
  const int64_t perToken = c.integer();
  const double gamma = c.real();
  needFloat(mask, "mask");
  needFloat(bias, "bias");
  needRank(mask, 2, "mask");
  const int64_t experts = mask.size(1);
  require(bias.shape() == Dims{experts} || bias.shape() == Dims{1, experts}, Status::Shape, "the bias ", bias.shape(),
          " needs one entry for each column of the mask ", mask.shape());
  require(perToken >= 1 && perToken <= experts, Status::Argument, "experts per token must lie in 1..", experts,
          ", got ", perToken);
  require(std::isfinite(gamma) && gamma > 0, Status::Argument, "gamma must be finite and positive, got ", gamma);

  Sweep counting{mask.shape()};
  const Expr routed = cast(differ(counting.load(mask.operand()), 0), DType::I64);
  const Tensor counts = fold(c.context, std::move(counting), routed, Combiner::Add, {0}, DType::I64);
  // count * E against T * K, in integers, so that a balanced expert is exactly balanced.
  Sweep sweep{{1, experts}};
  const Expr shortfall =
      static_cast<double>(mask.size(0) * perToken) - sweep.load(counts.operand()) * static_cast<double>(experts);
  const Expr before = sweep.load(bias.operand());
  sweep.store(overwrite(bias), before + cast(sign(shortfall), before.type()) * gamma);
  c.context.launch(std::move(sweep));
  return {};
}

}  // namespace

constinit const Op kTopKMask{"TopKMask", Op::Opaque, runTopKMask};
constinit const Op kMoEExpertPlan{"MoEExpertPlan", Op::Opaque, runExpertPlan};
constinit const Op kMoERouteWeights{"MoERouteWeights", Op::Composite, runRouteWeights};
constinit const Op kMoERoutingBiasUpdate{"MoERoutingBiasUpdate", Op::InPlace, runRoutingBiasUpdate};

}  // namespace scoria::ops
