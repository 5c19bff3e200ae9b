// Convolution as a GEMM that reads overlapping patches in place. Its gradients are convolutions too.
#include "ops/compose.h"

namespace scoria::ops {
namespace {

Tensors correlationGradient(Backward& b);

int64_t reachOf(int64_t taps, int64_t dilation) { return taps == 0 ? 0 : (taps - 1) * dilation + 1; }

// x [batch, in, space...] viewed as [batch, places..., in, taps...], for a filter [out, in, taps...].
Tensor patchesOf(const Tensor& x, const Dims& filter, const Dims& strides, const Dims& dilation) {
  const Dims& pitch = x.layout.strides;
  Layout places{{x.size(0)}, {pitch[0]}};
  Layout taps{{x.size(1)}, {pitch[1]}};
  for (int i = 0, axis = 2; axis < x.rank(); ++i, ++axis) {
    const int64_t room = x.size(axis) - reachOf(filter[axis], dilation[i]);
    places.shape.push(room < 0 || x.size(axis) == 0 ? 0 : room / strides[i] + 1);
    places.strides.push(places.shape.back() > 1 ? pitch[axis] * strides[i] : 0);
    taps.shape.push(filter[axis]);
    taps.strides.push(filter[axis] > 1 && room >= 0 ? pitch[axis] * dilation[i] : 0);
  }
  return x.viewed({places.shape + taps.shape, places.strides + taps.strides, x.layout.offset});
}

// x [batch, in, space...] and weights [out, in, taps...], without padding. Attributes: the strides and the dilation.
Tensors runCorrelation(Call& c) {
  const Tensor& weights = c[1];
  const Dims strides = c.dims(), dilation = c.dims();
  const Tensor patches = patchesOf(c[0], weights.shape(), strides, dilation);
  return {moveAxis(c.context, product(c.context, weights, patches, 0, weights.rank() - 1), 0, 1)};
}

constinit const Op kCorrelation{"Correlation", Op::Primitive, runCorrelation, correlationGradient, kSavesInputs};

// The input's gradient is the result's, spread out by the strides and correlated with the flipped filter. Spreading
// would multiply mostly zeros, so where it can a stride becomes that many phases instead: each has its own share of the
// taps, comes out as an extra feature, and is then woven back into its axis.
Tensor inputGradient(Context& c, const Tensor& g, const Tensor& weights, const Dims& shape, const Dims& strides,
                     const Dims& dilation) {
  const int space = strides.size();
  const Dims none = Dims::filled(g.rank(), 0);
  Dims low = none, high = none, gaps = none, extraTaps = none, woven = shape;
  Dims phases, taps, places, splitFilter = weights.shape().slice(0, 2), weaving{0, 1}, phaseAxes, tapAxes;
  for (int i = 0, axis = 2; i < space; ++i, ++axis) {
    phases.push(dilation[i] == 1 && strides[i] <= weights.size(axis) ? strides[i] : 1);
    taps.push(ceilDiv(weights.size(axis), phases[i]));
    places.push(ceilDiv(shape[axis], phases[i]));
    gaps[axis] = strides[i] / phases[i] - 1;
    low[axis] = reachOf(taps[i], dilation[i]) - 1;
    high[axis] = places[i] - 1 - (g.size(axis) - 1) * (gaps[axis] + 1);
    extraTaps[axis] = taps[i] * phases[i] - weights.size(axis);
    woven[axis] = places[i] * phases[i];
    splitFilter = splitFilter + Dims{taps[i], phases[i]};
    tapAxes.push(2 + 2 * i);
    phaseAxes.push(3 + 2 * i);
    weaving = weaving + Dims{axis + space, axis};
  }
  const Tensor zero = c.full(g.dtype, {}, 0);
  const Tensor whole = extraTaps == none ? weights : c.call(kPad, {weights, zero}, none, extraTaps, none);
  const Tensor byPhase = permute(c, reshape(c, whole, splitFilter), Dims{1} + phaseAxes + Dims{0} + tapAxes);
  const Tensor flipped = c.call(kReverse, {byPhase}, Dims::range(2 + space, byPhase.rank()));
  const Tensor filter = reshape(c, flipped, Dims{shape[1] * phases.product(), weights.size(0)} + taps);
  const Tensor spread = c.call(kPad, {g, zero}, low, high, gaps);
  const Tensor apart = c.call(kCorrelation, {spread, filter}, Dims::filled(space, 1), dilation);
  const Tensor joined = reshape(c, permute(c, reshape(c, apart, shape.slice(0, 2) + phases + places), weaving), woven);
  return woven == shape ? joined : c.call(kStridedSlice, {joined}, none, shape, Dims{});
}

Tensors correlationGradient(Backward& b) {
  Context& c = b.context;
  const Tensor& g = b.gradient();
  const Dims& filter = b.shapeOf(1);
  Tensors gradients(2);
  if (g.count() == 0 || filter.product() == 0) return gradients;
  const Dims strides = b.dims(), dilation = b.dims();
  if (b.wants(0)) gradients[0] = inputGradient(c, g, b.input(1), b.shapeOf(0), strides, dilation);
  if (b.wants(1)) {
    Dims used = b.shapeOf(0);
    for (int i = 0, axis = 2; axis < g.rank(); ++i, ++axis) {
      used[axis] = (g.size(axis) - 1) * strides[i] + reachOf(filter[axis], dilation[i]);
    }
    const auto swapped = [&](const Tensor& x) { return moveAxis(c, x, 0, 1); };
    const Tensor x = c.call(kStridedSlice, {b.input(0)}, Dims::filled(g.rank(), 0), used, Dims{});
    gradients[1] = swapped(c.call(kCorrelation, {swapped(x), swapped(g)}, dilation, strides));
  }
  return gradients;
}

// Attributes, each empty for its default: the strides, the input's and the filter's dilation, the low and high
// padding, and the positions of (batch, feature, space...) in the input, of (out, in, space...) in the filter, and of
// (batch, feature, space...) in the result.
Tensors runConv(Call& call) {
  Context& c = call.context;
  const int rank = call[0].rank();
  needSameDType(call[0], call[1]);
  require(rank >= 3 && rank <= 5 && call[1].rank() == rank, Status::Shape,
          "the input and the filter need the same 1 to 3 spatial axes: left ", call[0].shape(), ", right ",
          call[1].shape());
  const int space = rank - 2;
  const Dims strides = perAxis(call.dims(), space, 1, 1, "strides");
  Dims gaps = perAxis(call.dims(), space, 1, 1, "input dilation");
  const Dims dilation = perAxis(call.dims(), space, 1, 1, "filter dilation");
  const Dims low = perAxis(call.dims(), space, 0, -kMaxElements, "low padding");
  const Dims high = perAxis(call.dims(), space, 0, -kMaxElements, "high padding");
  const auto nextSpec = [&] {
    const Dims spec = call.dims();
    require(spec.empty() || spec.size() == rank, Status::Argument, "the spec ", spec, " must have ", rank, " entries");
    return spec.empty() ? Dims::range(0, rank) : checkAxes(spec, rank);
  };
  Tensor x = permute(c, call[0], nextSpec());
  const Tensor weights = permute(c, call[1], nextSpec());
  const Dims resultSpec = nextSpec();
  require(x.size(1) == weights.size(1), Status::Shape, "input features differ: left ", call[0].shape(), " has ",
          x.size(1), ", right ", call[1].shape(), " has ", weights.size(1));

  for (int64_t& gap : gaps) --gap;
  const Dims none = Dims::filled(space, 0);
  if (low != none || high != none || gaps != none) {
    const Dims first{0, 0};
    x = c.call(kPad, {x, c.full(x.dtype, {}, 0)}, first + low, first + high, first + gaps);
  }
  return {permute(c, c.call(kCorrelation, {x, weights}, strides, dilation), inversePermutation(resultSpec))};
}

// Puts zeros around the height and width of x [batch, height, width, in]. Unlike Pad, it writes each element once.
Tensor framed(Context& c, const Tensor& x, const Dims& padding) {
  if (padding == Dims{0, 0}) return x;
  Tensor result = c.empty(x.dtype, {x.size(0), x.size(1) + 2 * padding[0], x.size(2) + 2 * padding[1], x.size(3)});
  Layout inside = result.layout;
  for (int axis = 1; axis <= 2; ++axis) {
    const int64_t margin = padding[axis - 1];
    c.fill(result.viewed(inside.narrowed(axis, 0, margin)), 0);
    c.fill(result.viewed(inside.narrowed(axis, margin + x.size(axis), margin)), 0);
    inside = inside.narrowed(axis, margin, x.size(axis));
  }
  c.copy(result.viewed(inside), x);
  return result;
}

// The form for inference: x [batch, height, width, in] and filters [panels, height, width, in, out / panels] give
// [batch, height, width, out]. Attributes: the strides, the dilation and the padding.
Tensors runPackedConv(Call& call) {
  Context& c = call.context;
  const Tensor& filters = call[1];
  needSameDType(call[0], filters);
  needRank(call[0], 4);
  needRank(filters, 5, "filters");
  require(call[0].size(3) == filters.size(3), Status::Shape, "input features differ: the input has ", call[0].size(3),
          ", and the filters ", filters.size(3));
  const Dims strides = perAxis(call.dims(), 2, 1, 1, "strides");
  const Dims dilation = perAxis(call.dims(), 2, 1, 1, "filter dilation");
  const Tensor x = framed(c, call[0], perAxis(call.dims(), 2, 0, 0, "padding"));
  const Tensor patches = patchesOf(moveAxis(c, x, 3, 1), filters.shape().select({0, 3, 1, 2}), strides, dilation);
  const Tensor y = product(c, moveAxis(c, patches, 3, 5), moveAxis(c, filters, 4, 1), 0, 3);
  return {reshape(c, y, y.shape().slice(0, 3) + Dims{y.size(3) * y.size(4)})};
}

}  // namespace

constinit const Op kConv{"Conv", Op::Composite, runConv};
constinit const Op kPackedConv{"PackedConv", Op::Opaque, runPackedConv};

}  // namespace scoria::ops
