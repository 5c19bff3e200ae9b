// Convolutions: their checks, padding and groups.
#include "ops/correlation.h"

namespace scoria::ops {
namespace {

int spatialAxes(const Tensor& x, const Tensor& weights) {
  needSameDType(x, weights);
  require(x.rank() >= 3 && x.rank() <= 5 && weights.rank() == x.rank(), Status::Shape,
          "the input and the filter need the same 1 to 3 spatial axes: left ", x.shape(), ", right ", weights.shape());
  return x.rank() - 2;
}

int64_t readGroups(Call& call, const Tensor& weights) {
  const int64_t groups = call.integer();
  require(groups >= 1 && groups <= kMaxElements, Status::Argument, "the groups must lie in 1..", kMaxElements, ", got ",
          groups);
  require(weights.size(0) % groups == 0, Status::Shape, groups, " groups do not divide the first axis of the filter ",
          weights.shape());
  return groups;
}

// Cuts an axis into groups, which come first.
Tensor inGroups(Context& c, const Tensor& x, int axis, int64_t groups) {
  return moveAxis(c, reshape(c, x, x.shape().with(axis, x.size(axis) / groups).inserted(axis, groups)), axis, 0);
}

// [groups, batch, features, space...] as [batch, groups * features, space...]
Tensor ungrouped(Context& c, const Tensor& y) {
  return reshape(c, moveAxis(c, y, 0, 1), y.shape().with(2, y.size(0) * y.size(2)).without(0));
}

// Works out the places of the sliding from the padding at the end.
Tensor convolve(Context& c, const Tensor& x, const Tensor& weights, Sliding s, const Dims& high) {
  const Dims first = Dims::filled(kFirstSpatial, 0), none = Dims::filled(high.size(), 0);
  Dims gaps;
  for (int i = 0, axis = kFirstSpatial; axis < x.rank(); ++i, ++axis) {
    const int64_t room =
        reachOf(x.size(axis), s.spacing[i]) + s.low[i] + high[i] - reachOf(weights.size(axis), s.dilation[i]);
    s.places.push(room < 0 ? 0 : room / s.strides[i] + 1);
    gaps.push(s.spacing[i] - 1);
  }
  if (suitsStencil(c, x, weights.shape(), s)) return slide(c, x, weights, s);
  if (s.low == none && high == none && gaps == none) return correlate(c, x, weights, s.strides, s.dilation);
  const Tensor padded = c.call(kPad, {x, c.full(x.dtype, {}, 0)}, first + s.low, first + high, first + gaps);
  return correlate(c, padded, weights, s.strides, s.dilation);
}

// Attributes, each empty for its default: the strides, the input's and the filter's dilation, the low and high
// padding, and the positions of (batch, feature, space...) in the input, of (out, in, space...) in the filter, and of
// (batch, feature, space...) in the result. Then the groups of features.
Tensors runConv(Call& call) {
  Context& c = call.context;
  const int space = spatialAxes(call[0], call[1]), rank = space + 2;
  const Dims strides = perAxis(call.dims(), space, 1, 1, "strides");
  const Dims spacing = perAxis(call.dims(), space, 1, 1, "input dilation");
  const Dims dilation = perAxis(call.dims(), space, 1, 1, "filter dilation");
  const Dims low = perAxis(call.dims(), space, 0, -kMaxElements, "low padding");
  const Dims high = perAxis(call.dims(), space, 0, -kMaxElements, "high padding");
  const auto nextSpec = [&] {
    const Dims spec = call.dims();
    require(spec.empty() || spec.size() == rank, Status::Argument, "the spec ", spec, " must have ", rank, " entries");
    return spec.empty() ? Dims::range(0, rank) : checkAxes(spec, rank);
  };
  const Tensor x = permute(c, call[0], nextSpec());
  const Tensor weights = permute(c, call[1], nextSpec());
  const Dims resultSpec = nextSpec();
  const int64_t groups = readGroups(call, weights);
  require(x.size(1) == weights.size(1) * groups, Status::Shape, "input features differ: left ", call[0].shape(),
          " has ", x.size(1), ", right ", call[1].shape(), " has ", weights.size(1) * groups,
          groups > 1 ? " in all groups" : "");

  const Tensor y = convolve(c, inGroups(c, x, 1, groups), inGroups(c, weights, 0, groups),
                            {{}, strides, dilation, low, spacing}, high);
  return {permute(c, ungrouped(c, y), inversePermutation(resultSpec))};
}

// x [batch, in, space...] and weights [in, out / groups, taps...]. Attributes: the strides, the dilation, how much is
// cropped from the start and the end of each axis, where a negative amount adds zeros, and the groups.
Tensors runConvTranspose(Call& call) {
  Context& c = call.context;
  const Tensor& x = call[0];
  const Tensor& weights = call[1];
  const int space = spatialAxes(x, weights);
  const Dims strides = perAxis(call.dims(), space, 1, 1, "strides");
  const Dims dilation = perAxis(call.dims(), space, 1, 1, "filter dilation");
  const Dims low = perAxis(call.dims(), space, 0, 0, "low padding");
  const Dims high = perAxis(call.dims(), space, 0, -kMaxElements, "high padding");
  const int64_t groups = readGroups(call, weights);
  require(x.size(1) == weights.size(0), Status::Shape, "input features differ: left ", x.shape(), " has ", x.size(1),
          ", right ", weights.shape(), " has ", weights.size(0));
  needElements(weights, "filter");
  Dims whole{groups, x.size(0), weights.size(1)}, limit{x.size(0), groups * weights.size(1)}, places;
  for (int i = 0, axis = 2; i < space; ++i, ++axis) {
    const int64_t reached = (x.size(axis) - 1) * strides[i] + reachOf(weights.size(axis), dilation[i]);
    require(x.size(axis) > 0 && low[i] + high[i] < reached, Status::Shape, "nothing is left of the input ", x.shape(),
            " under the filter ", weights.shape(), " and the padding ", low);
    whole.push(reached + std::max<int64_t>(-high[i], 0));
    limit.push(reached - high[i]);
    places.push(limit.back() - low[i]);
  }
  checkShape(whole);
  const Tensor images = inGroups(c, x, 1, groups), filters = inGroups(c, weights, 0, groups);
  const Dims taps = weights.shape().slice(2, weights.rank());
  const Sliding back = transposed({{}, strides, dilation, low, Dims::filled(space, 1)}, taps, places);
  if (suitsStencil(c, images, Dims{groups, filters.size(2), filters.size(1)} + taps, back))
    return {ungrouped(c, slide(c, images, turnedFilters(c, filters), back))};
  const Tensor y = spreadBack(c, images, filters, whole, strides, dilation);
  return {c.call(kStridedSlice, {ungrouped(c, y)}, Dims{0, 0} + low, limit, Dims{})};
}

}  // namespace

constinit const Op kConv{"Conv", Op::Composite, runConv};
constinit const Op kConvTranspose{"ConvTranspose", Op::Composite, runConvTranspose};

}  // namespace scoria::ops
