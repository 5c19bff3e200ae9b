// A GEMM for each group, which reads the patches in place.
#include "ops/correlation.h"

namespace scoria::ops {
namespace {

// Attributes: the strides and the dilation. The patches may have more axes than a tensor can, so Product cannot serve.
Tensors runCorrelation(Call& c) {
  const Tensor& x = c[0];
  const Tensor& weights = c[1];
  const Dims strides = c.dims(), dilation = c.dims();
  const Patches patches({x.shape().without(0), x.layout.strides.without(0)}, weights.shape().without(0), strides,
                        dilation);
  const Tensor result = c.context.empty(x.dtype, weights.shape().slice(0, 2) + patches.places.shape);
  const Factor ofPatches{Factor::of(x.layout, 1, 1).batch, patches.places.collapsed(), patches.taps.collapsed()};
  Kernel kernel{Gemm{Factor::of(weights.layout, 1, 2), ofPatches, Grouping::None, weights.operand(), x.operand()},
                {{weights.size(0), weights.size(1), patches.places.count()}}};
  Sweep& sweep = kernel.sweep;
  sweep.store(result.operand(sweep.shape), emit(sweep.program, {.code = Code::Product, .type = computeType(x.dtype)}));
  c.context.launch(std::move(kernel));
  return {moveAxis(c.context, result, 1, 2)};
}

Tensors correlationGradient(Backward& b) {
  Context& c = b.context;
  const Tensor& g = b.gradient();
  const Dims& filter = b.shapeOf(1);
  Tensors gradients(2);
  if (g.count() == 0 || filter.product() == 0) return gradients;
  const Dims steps = b.dims(), gaps = b.dims();
  if (b.wants(0)) gradients[0] = spreadBack(c, g, b.input(1), b.shapeOf(0), steps, gaps);
  if (b.wants(1)) {
    Dims used = b.shapeOf(0);
    for (int i = 0, axis = kFirstSpatial; axis < g.rank(); ++i, ++axis) {
      used[axis] = (g.size(axis) - 1) * steps[i] + reachOf(filter[axis], gaps[i]);
    }
    const auto swapped = [&](const Tensor& x) { return moveAxis(c, x, 1, 2); };
    const Tensor x = c.call(kStridedSlice, {b.input(0)}, Dims::filled(g.rank(), 0), used, Dims{});
    gradients[1] = swapped(correlate(c, swapped(x), swapped(g), gaps, steps));
  }
  return gradients;
}

constinit const Op kCorrelation{"Correlation", Op::Primitive, runCorrelation, correlationGradient, kSavesInputs};

// Weights [groups, out, in, taps...] as [groups, in * phases, out, taps / phases...], flipped.
Tensor phaseFilters(Context& c, const Tensor& weights, const Dims& phases) {
  const int space = phases.size();
  const Dims none = Dims::filled(weights.rank(), 0);
  Dims extra = none, taps, split{weights.size(0) * weights.size(1), weights.size(2)}, phaseAxes, tapAxes;
  for (int i = 0, axis = kFirstSpatial; i < space; ++i, ++axis) {
    taps.push(ceilDiv(weights.size(axis), phases[i]));
    extra[axis] = taps[i] * phases[i] - weights.size(axis);
    split = split + Dims{taps[i], phases[i]};
    tapAxes.push(2 + 2 * i);
    phaseAxes.push(3 + 2 * i);
  }
  const Tensor whole =
      extra == none ? weights : c.call(kPad, {weights, c.full(weights.dtype, {}, 0)}, none, extra, none);
  const Tensor byPhase = permute(c, reshape(c, whole, split), Dims{1} + phaseAxes + Dims{0} + tapAxes);
  const Tensor flipped = c.call(kReverse, {byPhase}, Dims::range(2 + space, byPhase.rank()));
  const Dims features{weights.size(2) * phases.product(), weights.size(0), weights.size(1)};
  return moveAxis(c, reshape(c, flipped, features + taps), 1, 0);
}

}  // namespace

Patches::Patches(const Layout& x, const Dims& filter, const Dims& strides, const Dims& dilation)
    : places{{x.shape[0]}, {x.strides[0]}}, taps{{x.shape[1]}, {x.strides[1]}} {
  for (int i = 0, axis = 2; axis < x.rank(); ++i, ++axis) {
    const int64_t room = x.shape[axis] - reachOf(filter[axis], dilation[i]);
    places.shape.push(room < 0 || x.shape[axis] == 0 ? 0 : room / strides[i] + 1);
    places.strides.push(places.shape.back() > 1 ? x.strides[axis] * strides[i] : 0);
    taps.shape.push(filter[axis]);
    taps.strides.push(filter[axis] > 1 && room >= 0 ? x.strides[axis] * dilation[i] : 0);
  }
}

Tensor correlate(Context& c, const Tensor& x, const Tensor& weights, const Dims& strides, const Dims& dilation) {
  return c.call(kCorrelation, {x, weights}, strides, dilation);
}

// y is spread out by the strides and correlated with the flipped filter. Spreading would multiply mostly zeros, so
// where it can a stride becomes that many phases instead: each has its own share of the taps, comes out as an extra
// feature, and is then woven back into its axis.
Tensor spreadBack(Context& c, const Tensor& y, const Tensor& weights, const Dims& shape, const Dims& strides,
                  const Dims& dilation) {
  const int space = strides.size();
  const Dims none = Dims::filled(y.rank(), 0);
  Dims low = none, high = none, gaps = none, woven{shape[0], shape[2], shape[1]};
  Dims phases, places, weaving{0, 1 + space};
  for (int i = 0, axis = kFirstSpatial; i < space; ++i, ++axis) {
    phases.push(dilation[i] == 1 && strides[i] <= weights.size(axis) ? strides[i] : 1);
    places.push(ceilDiv(shape[axis], phases[i]));
    gaps[axis] = strides[i] / phases[i] - 1;
    low[axis] = reachOf(ceilDiv(weights.size(axis), phases[i]), dilation[i]) - 1;
    high[axis] = places[i] - 1 - (y.size(axis) - 1) * (gaps[axis] + 1);
    woven.push(places[i] * phases[i]);
    weaving = weaving + Dims{2 + space + i, 1 + i};
  }
  const bool framed = low != none || high != none || gaps != none;
  const Tensor spread = framed ? c.call(kPad, {y, c.full(y.dtype, {}, 0)}, low, high, gaps) : y;
  const Tensor apart = correlate(c, spread, phaseFilters(c, weights, phases), Dims::filled(space, 1), dilation);
  const Dims byPhase = Dims{shape[0] * shape[2]} + phases + Dims{shape[1]} + places;
  const Tensor ordered = permute(c, reshape(c, moveAxis(c, apart, 1, 2), byPhase), weaving);
  const Tensor joined = moveAxis(c, reshape(c, ordered, woven), 1, 2);
  return joined.shape() == shape ? joined : c.call(kStridedSlice, {joined}, none, shape, Dims{});
}

}  // namespace scoria::ops
