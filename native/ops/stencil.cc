// Correlations of groups with few filters, as depthwise ones are. They do so little arithmetic that passes to pad the
// images and to arrange the results would take most of their time, so the kernel does both.
#include "ops/correlation.h"

namespace scoria::ops {
namespace {

constexpr int64_t kMostFiltersOfGroup = 16;
constexpr double kLargestFramedImage = 1 << 24;

Tensors stencilGradient(Backward& b);

Sliding readSliding(AttributeReader& reader) {
  return {reader.dims(), reader.dims(), reader.dims(), reader.dims(), reader.dims()};
}

Dims spaceOf(const Dims& shape) { return shape.slice(kFirstSpatial, shape.size()); }

// The extent of an axis that the places see.
int64_t seenExtent(const Sliding& s, const Dims& taps, int i) {
  return (s.places[i] - 1) * s.strides[i] + reachOf(taps[i], s.dilation[i]);
}

Tensors runStencil(Call& call) {
  Context& c = call.context;
  const Tensor& x = call[0];
  const Sliding sliding = readSliding(call);
  const bool hasRows = hasLongFilters(call[1].shape(), sliding) && call[1].layout.strides.back() == 1;
  const Tensor weights = hasRows && !call[1].isEncoded() ? call[1] : c.dense(call[1]);
  const Tensor result = c.empty(x.dtype, Dims{x.size(1), x.size(0), weights.size(1)} + sliding.places);
  Kernel kernel{stencilOf(weights.operand(), x.operand(), sliding),
                {{x.size(1), x.size(0) * weights.size(1), sliding.places.product()}}};
  Sweep& sweep = kernel.sweep;
  sweep.store(result.operand(sweep.shape), emit(sweep.program, {.code = Code::Product, .type = x.dtype}));
  c.launch(std::move(kernel));
  return {moveAxis(c, result, 0, 1)};
}

constinit const Op kStencil{"Stencil", Op::Primitive, runStencil, stencilGradient, kSavesInputs};

Tensors stencilGradient(Backward& b) {
  Context& c = b.context;
  const Sliding s = readSliding(b);
  Tensors gradients(2);
  if (b.wants(0)) {
    const Dims taps = spaceOf(b.shapeOf(1));
    gradients[0] = slide(c, b.gradient(), turnedFilters(c, b.input(1)), transposed(s, taps, spaceOf(b.shapeOf(0))));
  }
  if (b.wants(1)) {
    const auto swapped = [&](const Tensor& x) { return moveAxis(c, x, 1, 2); };
    const Sliding overTaps{spaceOf(b.shapeOf(1)), s.dilation, s.strides, s.low, s.spacing};
    gradients[1] = swapped(slide(c, swapped(b.input(0)), swapped(b.gradient()), overTaps));
  }
  return gradients;
}

}  // namespace

Sliding transposed(const Sliding& s, const Dims& taps, const Dims& places) {
  Sliding back{places, s.spacing, s.dilation, s.low, s.strides};
  for (int i = 0; i < taps.size(); ++i) back.low[i] = reachOf(taps[i], s.dilation[i]) - 1 - s.low[i];
  return back;
}

Tensor turnedFilters(Context& c, const Tensor& weights) {
  return c.call(kReverse, {moveAxis(c, weights, 1, 2)}, Dims::range(kFirstSpatial, weights.rank()));
}

bool suitsStencil(Context& c, const Tensor& x, const Dims& weights, const Sliding& s) {
  if (!c.backend().extendsGemm() || computeType(x.dtype) != DType::F32 || x.isEncoded()) return false;
  if (weights[0] == 1 || weights[1] > kMostFiltersOfGroup || x.count() == 0 || weights.product() == 0) return false;
  double framed = 1;
  for (int i = 0; i < s.places.size(); ++i) {
    if (s.places[i] < 1 || s.places[i] > kMaxElements) return false;
    framed *= static_cast<double>(seenExtent(s, spaceOf(weights), i));
  }
  if (framed > kLargestFramedImage) return false;
  if (hasLongFilters(weights, s)) return s.places.product() <= kMostStencilTaps && s.dilation.back() <= 2;
  return s.strides.back() <= 2 && framed * static_cast<double>(weights[2]) <= kLargestFramedImage;
}

Tensor slide(Context& c, const Tensor& x, const Tensor& weights, const Sliding& s) {
  if (suitsStencil(c, x, weights.shape(), s)) {
    const Tensor y =
        c.call(kStencil, {widened(c, x), widened(c, weights)}, s.places, s.strides, s.dilation, s.low, s.spacing);
    return moveAxis(c, toDType(c, moveAxis(c, y, 0, 1), x.dtype), 0, 1);
  }
  const Dims none = Dims::filled(x.rank(), 0);
  Dims low = none, high = none, gaps = none;
  for (int i = 0, axis = kFirstSpatial; axis < x.rank(); ++i, ++axis) {
    low[axis] = s.low[i];
    gaps[axis] = s.spacing[i] - 1;
    high[axis] = seenExtent(s, spaceOf(weights.shape()), i) - s.low[i] - reachOf(x.size(axis), s.spacing[i]);
  }
  return correlate(c, c.call(kPad, {x, c.full(x.dtype, {}, 0)}, low, high, gaps), weights, s.strides, s.dilation);
}

}  // namespace scoria::ops
