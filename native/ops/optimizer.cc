// Whole optimiser steps, one pass over each parameter. All their state stays on the device.
#include <cmath>

#include "ops/compose.h"

namespace scoria::ops {
namespace {

// One element of a dense tensor, which a sweep of any shape can use.
Operand element(const Tensor& x, int64_t i) { return x.viewed({{}, {}, x.layout.offset + i}).operand(); }

// Scales the gradients so that their joint norm is at most the limit. Returns the norm from before, as F32 [1].
Tensors runClipGradNorm(Call& c) {
  const double limit = c.real();
  require(limit > 0, Status::Argument, "the limit must be positive, got ", limit);
  // The squares are summed twice: as they are, and shrunk for when that overflows.
  constexpr double kShrink = 0x1p-80;
  const int64_t count = std::ssize(c.inputs);
  const Tensor squares = c.context.empty(DType::F32, {2, count});
  for (int64_t i = 0; i < count; ++i) {
    needFloat(c[i], "gradient");
    for (const int shrunk : {0, 1}) {
      const Tensor slot = squares.viewed(Layout::dense({1}, shrunk * count + i));
      if (c[i].count() == 0) {
        c.context.fill(slot, 0);
        continue;
      }
      Kernel kernel{Reduce{Combiner::Add, 0, slot.operand(Access::Write)}, {c[i].shape()}};
      const Expr g = kernel.sweep.load(c[i].operand());
      // Squares that come out subnormal are slow, and add nothing to a sum that overflowed.
      const Expr term = shrunk != 0 ? max(abs(g), 0x1p20) * kShrink : g;
      kernel.sweep.program.result = cast(term * term, DType::F32).id;
      c.context.launch(std::move(kernel));
    }
  }
  const Tensor totals = sum(c.context, squares, {1});
  const Tensor norm = c.context.empty(DType::F32, {1}), factors = c.context.empty(DType::F32, {2});
  Sweep setup;
  const Expr plain = setup.load(element(totals, 0));
  const Expr overflowed = equal(plain, HUGE_VAL);
  const Expr root = sqrt(select(overflowed, setup.load(element(totals, 1)), plain));
  setup.store(element(norm, 0), select(overflowed, root * (1 / kShrink), root));
  // The product of these two may be too small for a float.
  const Expr shrinks = both(overflowed, root > limit * kShrink);
  setup.store(element(factors, 0), select(shrinks, kShrink, root.like(1)));
  setup.store(element(factors, 1), select(shrinks, limit / root, select(overflowed, 1, min(limit / (root + 1e-6), 1))));
  c.context.launch(std::move(setup));
  for (const Tensor& gradient : c.inputs) {
    Sweep sweep{gradient.shape()};
    const Expr g = sweep.load(gradient.operand());
    const auto factor = [&](int64_t i) { return cast(sweep.load(element(factors, i)), g.type()); };
    sweep.store(overwrite(gradient), g * factor(0) * factor(1));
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

// A step's coefficients. Where the gradients depend on a check that has failed, such as of a label, they make the step
// change nothing.
class Coefficients {
 public:
  struct Pair {
    double usual, idle;
  };

  Coefficients(Call& c, std::vector<Pair> pairs) : pairs_(std::move(pairs)), fault_(c.context.faultOf(c.inputs)) {
    if (!fault_) return;
    const bool wide = std::ranges::any_of(c.inputs, [](const Tensor& x) { return x.dtype == DType::F64; });
    chosen_ = c.context.empty(wide ? DType::F64 : DType::F32, {std::ssize(pairs_)});
    Sweep sweep;
    for (int64_t i = 0; i < chosen_.count(); ++i)
      sweep.store(element(chosen_, i), unlessIdle(sweep, sweep.scalar(chosen_.dtype, pairs_[i].usual), pairs_[i].idle));
    c.context.launch(std::move(sweep));
  }

  Expr unlessIdle(Sweep& sweep, Expr usual, double idle) const {
    return fault_ ? select(equal(sweep.load(fault_.operand(Dims{})), 0), usual, idle) : usual;
  }
  Expr times(Sweep& sweep, Expr x, int which) const {
    return fault_ ? x * cast(sweep.load(element(chosen_, which)), x.type()) : x * pairs_[which].usual;
  }
  bool mayIdle() const { return static_cast<bool>(fault_); }

 private:
  std::vector<Pair> pairs_;
  Tensor fault_;
  Tensor chosen_;
};

// 1 - beta^steps, without the cancellation that early steps would suffer.
Expr biasCorrection(Expr steps, double beta) {
  if (beta == 0) return steps.like(1);
  const Expr t = tanh(steps * (-std::log(beta) / 2));
  return 2 * t / (1 + t);
}

// Inputs: the F32 rate, the I64 count of all steps, and the first of the parameters' own counts, which share a storage;
// then each parameter that takes this step, with its gradient and its two moments.
// Integers: the number of counts, and those parameters' rising places among them.
Tensors runAdamW(Call& c) {
  const double beta1 = c.real(), beta2 = c.real(), epsilon = c.real(), decay = c.real();
  const Tensor counts = c[2].viewed(Layout::dense({c.integer()}));
  const std::span<const int64_t> places = c.list();
  checkParameters(c, 3, 4);
  const Tensor shrink = c.context.empty(DType::F32, {1});
  const Tensor rates = c.context.empty(DType::F32, counts.shape()), roots = c.context.empty(DType::F32, counts.shape());
  const Coefficients by(c, {{beta1, 1}, {1 - beta1, 0}, {beta2, 1}, {1 - beta2, 0}});
  const auto rateIn = [&](Sweep& sweep) { return by.unlessIdle(sweep, sweep.load(c[0].operand(Dims{})), 0); };
  const auto advance = [&](Sweep& sweep, const Tensor& count) {
    const Expr before = sweep.load(count.operand());
    const Expr after = before + by.unlessIdle(sweep, before.like(1), 0);
    sweep.store(overwrite(count), after);
    return cast(before + 1, DType::F32);
  };

  Sweep once{{1}};
  advance(once, c[1]);
  once.store(shrink.operand(), 1 - rateIn(once) * decay);
  c.context.launch(std::move(once));
  // A kernel for each run of neighbours, which is usually one for all.
  for (size_t first = 0, end = 0; first < places.size(); first = end) {
    for (++end; end < places.size() && places[end] == places[end - 1] + 1;) ++end;
    Sweep setup{{static_cast<int64_t>(end - first)}};
    const auto run = [&](const Tensor& x) { return x.viewed(x.layout.narrowed(0, places[first], setup.shape[0])); };
    const Expr steps = advance(setup, run(counts));
    setup.store(run(rates).operand(), rateIn(setup) / biasCorrection(steps, beta1));
    setup.store(run(roots).operand(), 1 / sqrt(biasCorrection(steps, beta2)));
    c.context.launch(std::move(setup));
  }

  for (size_t i = 3; i < c.inputs.size(); i += 4) {
    const int64_t place = places[i / 4];
    Sweep sweep{c[i].shape()};
    const auto load = [&](const Operand& operand) { return cast(sweep.load(operand), computeType(c[i].dtype)); };
    const Expr g = load(c[i + 1].operand());
    const Expr mean = by.times(sweep, load(c[i + 2].operand()), 0) + by.times(sweep, g, 1);
    // g * g alone could overflow.
    const Expr square = by.times(sweep, load(c[i + 3].operand()), 2) + by.times(sweep, g, 3) * g;
    const Expr step = mean * load(element(rates, place)) / (sqrt(square) * load(element(roots, place)) + epsilon);
    sweep.store(overwrite(c[i]), load(c[i].operand()) * load(element(shrink, 0)) - step);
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
  const Coefficients by(c, {{momentum, 1}, {1, 0}});
  for (size_t i = 1; i < c.inputs.size(); i += group) {
    Sweep sweep{c[i].shape()};
    const auto load = [&](const Operand& operand) { return cast(sweep.load(operand), computeType(c[i].dtype)); };
    const auto gated = [&](Expr x) { return by.mayIdle() ? by.times(sweep, x, 1) : x; };
    const Expr parameter = load(c[i].operand()), rate = load(c[0].operand(Dims{}));
    Expr step = load(c[i + 1].operand());
    if (decay != 0) step = step + parameter * decay;
    if (momentum != 0) {
      const Expr velocity = by.times(sweep, load(c[i + 2].operand()), 0) + gated(step);
      step = nesterov ? step + velocity * momentum : velocity;
      sweep.store(overwrite(c[i + 2]), velocity);
    }
    sweep.store(overwrite(c[i]), parameter - rate * gated(step));
    c.context.launch(std::move(sweep));
  }
  return {};
}

}  // namespace

constinit const Op kClipGradNorm{"ClipGradNorm", Op::Opaque, runClipGradNorm};
constinit const Op kAdamW{"AdamW", Op::Opaque, runAdamW};
constinit const Op kSGD{"SGD", Op::Opaque, runSGD};

}  // namespace scoria::ops
