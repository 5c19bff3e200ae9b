// Ops that pair the two halves of the last axis. They write both halves of a result in one pass.
#include "ops/compose.h"

namespace scoria::ops {
namespace {

void checkHalves(const Tensor& x) {
  needFloat(x);
  require(x.rank() > 0 && x.shape().back() % 2 == 0, Status::Shape, "the last axis of ", x.shape(), " must be even");
}

Tensor halfOf(const Tensor& x, int which) {
  const int64_t half = x.shape().back() / 2;
  return x.viewed(x.layout.narrowed(x.rank() - 1, which * half, half));
}

Tensors halvesOf(Context& c, const Tensor& x) {
  const int64_t half = x.shape().back() / 2;
  return c.invoke(kSplit, {x}, Attributes::of(-1, Dims{half, half}));
}

Expr gated(Expr gate, Expr up) { return gate * sigmoid(gate) * up; }

Tensors runSwiGLU(Call& c) {
  const Tensors halves = halvesOf(c.context, c[0]);
  return {map(c.context, c[0].dtype, gated, halves[0], halves[1])};
}

Tensors swiGLUGradient(Backward& b) {
  const Tensor x = b.input(0), result = b.context.empty(x.dtype, x.shape());
  Sweep sweep{b.gradient().shape()};
  const Expr gate = sweep.load(halfOf(x, 0).operand()), up = sweep.load(halfOf(x, 1).operand());
  const Expr open = sigmoid(gate);
  const Expr active = gate * open;
  const Expr g = sweep.load(b.gradient().operand());
  sweep.store(halfOf(result, 0).operand(), g * up * (open + active * (1 - open)));
  sweep.store(halfOf(result, 1).operand(), g * active);
  b.context.launch(std::move(sweep));
  return {result};
}

// Inputs: x [..., time, head, width], and cos and sin tables that broadcast to [..., time, width/2].
bool checkRoPE(Call& c) {
  const Tensor& x = c[0];
  checkHalves(x);
  needLeastRank(x, 3);
  for (const Tensor& table : {c[1], c[2]}) {
    needFloat(table, "table");
    needLeastRank(table, 2, "table");
    needBroadcast(table, halfOf(x, 0).shape().without(x.rank() - 2), "table");
  }
  return !c.context.tracks(c[1]) && !c.context.tracks(c[2]);
}

Tensor perHead(Context& c, const Tensor& table) {
  return reshape(c, table, table.shape().inserted(table.rank() - 1, 1));
}

Tensor rotate(Context& c, const Tensor& x, const Tensor& cosines, const Tensor& sines, bool backward) {
  Tensor result = c.empty(x.dtype, x.shape());
  Sweep sweep{halfOf(x, 0).shape()};
  const Expr a = sweep.load(halfOf(x, 0).operand()), b = sweep.load(halfOf(x, 1).operand());
  const Expr cosine = cast(sweep.load(perHead(c, cosines).operand()), a.type());
  const Expr sine = cast(sweep.load(perHead(c, sines).operand()), a.type());
  sweep.store(halfOf(result, 0).operand(), backward ? a * cosine + b * sine : a * cosine - b * sine);
  sweep.store(halfOf(result, 1).operand(), backward ? b * cosine - a * sine : b * cosine + a * sine);
  c.launch(std::move(sweep));
  return result;
}

Tensors ropeByOps(Call& call) {
  Context& c = call.context;
  const Tensors x = halvesOf(c, call[0]);
  const auto turned = [&](const Tensor& own, const Tensor& other, double direction) {
    const auto turn = [&](Expr a, Expr b, Expr cosine, Expr sine) {
      return a * cast(cosine, a.type()) + b * cast(sine, a.type()) * direction;
    };
    return map(c, own.dtype, turn, own, other, perHead(c, call[1]), perHead(c, call[2]));
  };
  return {c.call(kConcat, {turned(x[0], x[1], -1), turned(x[1], x[0], 1)}, -1)};
}

}  // namespace

constinit const Op kSwiGLU{"SwiGLU",
                           Op::Primitive,
                           runSwiGLU,
                           swiGLUGradient,
                           kSavesInputs,
                           [](Call& c) {
                             checkHalves(c[0]);
                             return true;
                           },
                           runSwiGLU};

constinit const Op kRoPE{
    "RoPE",
    Op::Primitive,
    [](Call& c) -> Tensors { return {rotate(c.context, c[0], c[1], c[2], false)}; },
    [](Backward& b) -> Tensors { return {rotate(b.context, b.gradient(), b.input(1), b.input(2), true)}; },
    kSavesInputs,
    checkRoPE,
    ropeByOps};

}  // namespace scoria::ops
