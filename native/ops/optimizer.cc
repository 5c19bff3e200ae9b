// Whole optimiser steps, one pass over each parameter. All their state stays on the device.
#include <cmath>

#include "ops/compose.h"

namespace scoria::ops {
namespace {

// Scales the gradients so that their joint norm is at most the limit. Returns the norm from before, as F32 [1].
Tensors runClipGradNorm(Call& c) {
  const double limit = c.real();
  require(limit > 0, Status::Argument, "the limit must be positive, got ", limit);
  const Tensor squares = c.context.empty(DType::F32, {std::ssize(c.inputs)});
  for (int64_t i = 0; i < squares.count(); ++i) {
    needFloat(c[i], "gradient");
    const Tensor slot = squares.viewed(squares.layout.narrowed(0, i, 1));
    if (c[i].count() == 0) {
      c.context.fill(slot, 0);
      continue;
    }
    Kernel kernel{Reduce{Combiner::Add, 0, slot.operand(Access::Write)}, {c[i].shape()}};
    const Expr g = kernel.sweep.load(c[i].operand());
    kernel.sweep.program.result = cast(g * g, DType::F32).id;
    c.context.launch(std::move(kernel));
  }
  const Tensor norm = c.context.call(kSqrt, {sum(c.context, squares, {0})});
  const Tensor scale = map(
      c.context, DType::F32, [&](Expr n) { return min(limit / (n + 1e-6), 1); }, norm);
  for (const Tensor& gradient : c.inputs) {
    Sweep sweep{gradient.shape()};
    const Expr g = sweep.load(gradient.operand());
    sweep.store(overwrite(gradient), g * cast(sweep.load(scale.operand(Dims{})), g.type()));
    c.context.launch(std::move(sweep));
  }
  return {norm};
}

// From `first` on, the inputs come in groups: a parameter, its gradient, and the optimiser's state for it.
void checkParameters(const Call& c, size_t first, size_t group) {
  for (size_t i = first; i < c.inputs.size(); i += group) {
    needFloat(c[i], "parameter");
    for (size_t j = 1; j < group; ++j) needShape(c[i + j], c[i].shape(), j == 1 ? "gradient" : "optimiser state");
  }
}

// 1 - beta^steps, without the cancellation that early steps would suffer.
Expr biasCorrection(Expr steps, double beta) {
  if (beta == 0) return steps.like(1);
  const Expr t = tanh(steps * (-std::log(beta) / 2));
  return 2 * t / (1 + t);
}

// Inputs: the F32 rate and the I64 step count, then each parameter with its gradient and its two moments.
Tensors runAdamW(Call& c) {
  const double beta1 = c.real(), beta2 = c.real(), epsilon = c.real(), decay = c.real();
  checkParameters(c, 2, 4);

  const Tensor factors = c.context.empty(DType::F32, {3});
  const auto factor = [&](int64_t i) { return factors.viewed({{}, {}, i}).operand(); };
  Sweep setup;
  const Expr rate = setup.load(c[0].operand(Dims{}));
  const Expr count = setup.load(c[1].operand(Dims{})) + 1;
  const Expr steps = cast(count, DType::F32);
  overwrite(c[1]);
  setup.store(c[1].operand(Dims{}), count);
  setup.store(factor(0), 1 - rate * decay);
  setup.store(factor(1), rate / biasCorrection(steps, beta1));
  setup.store(factor(2), 1 / sqrt(biasCorrection(steps, beta2)));
  c.context.launch(std::move(setup));

  for (size_t i = 2; i < c.inputs.size(); i += 4) {
    Sweep sweep{c[i].shape()};
    const auto load = [&](const Operand& operand) { return cast(sweep.load(operand), computeType(c[i].dtype)); };
    const Expr g = load(c[i + 1].operand());
    const Expr mean = load(c[i + 2].operand()) * beta1 + g * (1 - beta1);
    const Expr square = load(c[i + 3].operand()) * beta2 + g * g * (1 - beta2);
    const Expr step = mean * load(factor(1)) / (sqrt(square) * load(factor(2)) + epsilon);
    sweep.store(overwrite(c[i]), load(c[i].operand()) * load(factor(0)) - step);
    sweep.store(overwrite(c[i + 2]), mean);
    sweep.store(overwrite(c[i + 3]), square);
    c.context.launch(std::move(sweep));
  }
  return {};
}

// Inputs: the F32 rate, then each parameter with its gradient and, unless the momentum is 0, its velocity.
Tensors runSGD(Call& c) {
  const double momentum = c.real(), decay = c.real();
  const bool nesterov = c.flag();
  const size_t group = momentum == 0 ? 2 : 3;
  checkParameters(c, 1, group);
  for (size_t i = 1; i < c.inputs.size(); i += group) {
    Sweep sweep{c[i].shape()};
    const auto load = [&](const Operand& operand) { return cast(sweep.load(operand), computeType(c[i].dtype)); };
    const Expr parameter = load(c[i].operand()), rate = load(c[0].operand(Dims{}));
    Expr step = load(c[i + 1].operand());
    if (decay != 0) step = step + parameter * decay;
    if (momentum != 0) {
      const Expr velocity = load(c[i + 2].operand()) * momentum + step;
      step = nesterov ? step + velocity * momentum : velocity;
      sweep.store(overwrite(c[i + 2]), velocity);
    }
    sweep.store(overwrite(c[i]), parameter - rate * step);
    c.context.launch(std::move(sweep));
  }
  return {};
}

}  // namespace

constinit const Op kClipGradNorm{"ClipGradNorm", Op::Opaque, runClipGradNorm};
constinit const Op kAdamW{"AdamW", Op::Opaque, runAdamW};
constinit const Op kSGD{"SGD", Op::Opaque, runSGD};

}  // namespace scoria::ops
