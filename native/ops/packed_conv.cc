// Convolutions for inference, whose channels come last and whose filters were laid out beforehand.
#include "ops/correlation.h"

namespace scoria::ops {
namespace {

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

// x [batch, height, width, in] and filters [panels, height, width, in, out / panels] give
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
  const auto [places, taps] =
      Patches(x.layout.permuted({0, 3, 1, 2}), filters.shape().select({0, 3, 1, 2}), strides, dilation);
  const Tensor patches = x.viewed({places.shape + taps.shape, places.strides + taps.strides, x.layout.offset});
  const Tensor y = product(c, moveAxis(c, patches, 3, 5), moveAxis(c, filters, 4, 1), 0, 3);
  return {reshape(c, y, y.shape().slice(0, 3) + Dims{y.size(3) * y.size(4)})};
}

// x [batch, height, width, channels] and filters [height, width, channels], one for each channel. The attributes and
// the result are as above.
Tensors runDepthwiseConv(Call& call) {
  Context& c = call.context;
  needSameDType(call[0], call[1]);
  needRank(call[0], 4);
  needRank(call[1], 3, "filters");
  const int64_t channels = call[0].size(3);
  require(channels == call[1].size(2), Status::Shape, "input features differ: the input has ", channels,
          ", and the filters ", call[1].size(2));
  const Dims taps = call[1].shape().slice(0, 2);
  Sliding s{{},
            perAxis(call.dims(), 2, 1, 1, "strides"),
            perAxis(call.dims(), 2, 1, 1, "filter dilation"),
            perAxis(call.dims(), 2, 0, 0, "padding"),
            {1, 1}};
  for (int i = 0; i < 2; ++i) {
    const int64_t room = call[0].size(1 + i) + 2 * s.low[i] - reachOf(taps[i], s.dilation[i]);
    s.places.push(room < 0 ? 0 : room / s.strides[i] + 1);
  }
  const Dims shape = Dims{call[0].size(0)} + s.places + Dims{channels};
  checkShape(shape);
  if (!c.backend().extendsGemm() || call[0].dtype != DType::F32 || call[0].isEncoded() ||
      channels < kFewestLastChannels || taps.product() > kMostStencilTaps ||
      std::min({taps.product(), shape.product(), call[0].count()}) == 0) {
    const Dims channelsLast{0, 3, 1, 2};
    return {c.call(kConv, {call[0], reshape(c, call[1], taps + Dims{1, channels})}, s.strides, Dims{}, s.dilation,
                   s.low, s.low, channelsLast, Dims{3, 2, 0, 1}, channelsLast, std::max<int64_t>(channels, 1))};
  }

  const Tensor x = call[0].layout.strides[3] == 1 ? call[0] : c.dense(call[0]);
  const Tensor filters = c.dense(call[1]), result = c.empty(x.dtype, shape);
  const Dims& steps = x.layout.strides;
  const Layout groups{
      {channels, x.size(0), 1, x.size(1), x.size(2)}, {1, steps[0], 0, steps[1], steps[2]}, x.layout.offset};
  const Layout weights{Dims{channels, 1, 1} + taps, {1, 0, 0, taps[1] * channels, channels}, filters.layout.offset};
  Gemm gemm = stencilOf(filters.viewed(weights).operand(), x.viewed(groups).operand(), s);
  gemm.channelsLast = true;
  Kernel kernel{gemm, {{1, shape.product() / channels, channels}}};
  Sweep& sweep = kernel.sweep;
  sweep.store(result.operand(sweep.shape), emit(sweep.program, {.code = Code::Product, .type = x.dtype}));
  c.launch(std::move(kernel));
  return {result};
}

}  // namespace

constinit const Op kPackedConv{"PackedConv", Op::Opaque, runPackedConv};
constinit const Op kDepthwiseConv{"DepthwiseConv", Op::Opaque, runDepthwiseConv};

}  // namespace scoria::ops
