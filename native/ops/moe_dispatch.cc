// Moves rows from tokens to experts and back. The plan holds each permutation both ways, so gradients gather too.
#include "ops/compose.h"

namespace scoria::ops {
namespace {

// Both ops take the plan as their last four inputs.
struct Routes {
  Tensor offsets, token, slot, inverse;

  template <class Get>
  Routes(size_t first, const Get& get)
      : offsets(get(first)), token(get(first + 1)), slot(get(first + 2)), inverse(get(first + 3)) {}
  Routes(const Call& c, size_t first) : Routes(first, [&](size_t i) { return c[i]; }) {}
  Routes(const Backward& b, size_t first) : Routes(first, [&](size_t i) { return b.input(i); }) {}

  int64_t count() const { return token.count(); }

  void check() const {
    for (const Tensor* part : {&offsets, &token, &slot, &inverse}) {
      needInteger(*part, "plan");
      needRank(*part, 1, "plan's parts");
    }
    needElements(offsets, "plan's offsets");
    needShape(slot, token.shape(), "plan's PackedSlot");
    needShape(inverse, token.shape(), "plan's Inverse");
  }

  // The packed row of each [token, choice], or -1 for a route to no expert.
  Tensor rowsOf(Context& c, const Dims& shape) const {
    const auto routed = [](Expr row, Expr end) { return select(toIndex(row) < toIndex(end), toIndex(row), -1); };
    return reshape(c, map(c, DType::I32, routed, inverse, narrow(c, offsets, 0, offsets.count() - 1, 1)), shape);
  }
};

Tensor column(Context& c, const Tensor& x) { return reshape(c, x, x.shape() + Dims{1}); }

// table[rows[...], d], in a sweep whose last axis is d.
Expr rowAt(Context& c, Sweep& sweep, const Tensor& table, const Tensor& rows) {
  return sweep.pick(pickable(table, 0), sweep.load(column(c, rows).operand()), sweep.scalar(table.dtype, 0));
}

// The sum over k of packed[rows[t, k]], weighted if there are gates.
Tensor sumRoutes(Context& c, const Tensor& packed, const Tensor& rows, const Tensor& gates) {
  Sweep sweep{rows.shape() + Dims{packed.size(1)}};
  Expr value = rowAt(c, sweep, packed, rows);
  if (gates)
    value = select(sweep.load(column(c, rows).operand()) < 0, 0, sweep.load(column(c, gates).operand())) * value;
  return reshape(c, fold(c, std::move(sweep), value, Combiner::Add, {1}, packed.dtype), {rows.size(0), packed.size(1)});
}

bool checkGather(Call& c) {
  const Routes routes(c, 1);
  routes.check();
  needRank(c[0], 2);
  require(c[0].size(0) > 0 && routes.count() % c[0].size(0) == 0, Status::Shape, "a plan of ", routes.count(),
          " routes does not fit the tokens ", c[0].shape());
  return true;
}

Tensors runMoEGather(Call& c) {
  Tensor token = column(c.context, Routes(c, 1).token);
  // Either way a token past 2^31 is outside, and a plan can hand I32 picks straight to the experts' product.
  if (token.dtype == DType::U32) token.dtype = DType::I32;
  return {take(c.context, c[0], token, 0)};
}

Tensors gatherGradient(Backward& b) {
  const Routes routes(b, 1);
  const int64_t tokens = b.shapeOf(0)[0];
  return {
      sumRoutes(b.context, b.gradient(), reshape(b.context, routes.inverse, {tokens, routes.count() / tokens}), {})};
}

bool checkCombine(Call& c) {
  const Routes routes(c, 2);
  routes.check();
  needRank(c[0], 2, "packed rows");
  needRank(c[1], 2, "gates");
  needSameDType(c[0], c[1]);
  require(c[0].size(0) == routes.count() && c[1].count() == routes.count(), Status::Shape, "a plan of ", routes.count(),
          " routes does not fit the packed rows ", c[0].shape(), " and the gates ", c[1].shape());
  return true;
}

Tensors runCombine(Call& c) { return {sumRoutes(c.context, c[0], Routes(c, 2).rowsOf(c.context, c[1].shape()), c[1])}; }

Tensors combineByOps(Call& call) {
  Context& c = call.context;
  const Tensor& gates = call[1];
  const Tensor rows = Routes(call, 2).rowsOf(c, gates.shape() + Dims{1});
  const Tensor routed = take(c, reshape(c, call[0], call[0].shape().inserted(0, 1)), rows, 1);
  const auto weigh = [](Expr x, Expr gate, Expr row) { return select(row < 0, 0, gate) * x; };
  const Tensor total = sum(c, map(c, gates.dtype, weigh, routed, column(c, gates), rows), {1});
  return {reshape(c, total, {gates.size(0), call[0].size(1)})};
}

Tensors combineGradient(Backward& b) {
  Context& c = b.context;
  const Tensor& g = b.gradient();
  const Routes routes(b, 2);
  Tensors gradients(2);
  if (b.wants(0)) {
    const Tensor gates = take(c, reshape(c, b.input(1), {routes.count()}), routes.slot, 0);
    const Tensor end = narrow(c, routes.offsets, 0, routes.offsets.count() - 1, 1);
    Sweep sweep{b.shapeOf(0)};
    const Expr routed = sweep.coordinate(0) < toIndex(sweep.load(end.operand()));
    const Expr gate = select(routed, sweep.load(column(c, gates).operand()), 0);
    gradients[0] = evaluate(c, sweep, rowAt(c, sweep, g, routes.token) * gate, g.dtype);
  }
  if (b.wants(1)) {
    const Tensor packed = b.input(0), rows = routes.rowsOf(c, b.shapeOf(1));
    const Tensor perToken = reshape(c, g, g.shape().inserted(1, 1));
    Sweep sweep{b.shapeOf(1) + Dims{g.size(1)}};
    const Expr value = rowAt(c, sweep, packed, rows) * sweep.load(perToken.operand());
    gradients[1] = reshape(c, fold(c, std::move(sweep), value, Combiner::Add, {2}, g.dtype), b.shapeOf(1));
  }
  return gradients;
}

}  // namespace

constinit const Op kMoEGather{"MoEGather",  Op::Primitive, runMoEGather, gatherGradient,
                              kSavesInputs, checkGather,   runMoEGather};
constinit const Op kMoECombine{"MoECombine", Op::Primitive, runCombine,  combineGradient,
                               kSavesInputs, checkCombine,  combineByOps};

}  // namespace scoria::ops
