#include <bit>

#include "kernel/band.h"
#include "vulkan/lowering.h"

namespace scoria::vulkan {
namespace {

// kBlock in attention.comp, which is also the width of a slice.
constexpr int64_t kBlock = 64;
constexpr int64_t kMostFillingParts = 64;

// The matrices of one run of attention.comp. Those of the second product may be absent.
struct Pass {
  Operand own;
  Operand other;
  Operand ownSecond;
  Operand otherSecond;
  Operand mixed;
  Operand target;
  bool gradient = false;
  bool ownsKeys = false;
};

int64_t widthOf(const Operand& view) { return view.buffer != nullptr ? view.layout.shape[3] : 0; }

class AttentionLowering {
 public:
  AttentionLowering(Lowering& lowering, const Attention& attention)
      : lowering_(lowering),
        attention_(attention),
        queries_(attention_.queries.layout.shape),
        keys_(attention_.keys.layout.shape),
        band_(bandOf(attention.causal, attention.window, queries_[1], keys_[1])),
        statistics_(lowering.reserve(DType::F32, queries_.with(3, 2))) {}

  void run() {
    const Operand &q = attention_.queries, &k = attention_.keys, &v = attention_.values;
    const Operand result =
        attention_.isGradient() ? lowering_.reserve(DType::F32, attention_.upstream.layout.shape) : attention_.result;
    addPass({q, k, {}, {}, v, result});
    if (!attention_.isGradient()) return;

    const Operand& upstream = attention_.upstream;
    deltas_ = lowering_.reserve(DType::F32, queries_.without(3));
    Kernel dots{Reduce{Combiner::Add, 3, deltas_}, {result.layout.shape}};
    dots.sweep.program.result = (dots.sweep.load(result) * dots.sweep.load(upstream)).id;
    lower(lowering_, dots);
    addPass({q, k, upstream, v, k, attention_.queryGradient, true});
    addPass({k, q, v, upstream, q, attention_.keyGradient, true, true});
    addPass({k, q, {}, {}, upstream, attention_.valueGradient, true, true});
  }

 private:
  int64_t rowsOf(const Operand& view) const { return view.layout.shape[1] * view.layout.shape[2] / keys_[2]; }

  void putView(Dispatch& dispatch, const Operand& view, Access access) const {
    const bool present = view.buffer != nullptr;
    dispatch.putAddress(view, access);
    for (int axis = 0; axis < 3; ++axis) dispatch.put(present ? view.layout.strides[axis] : 0);
    dispatch.put(present ? rowsOf(view) : 0, widthOf(view));
    dispatch.putDivisor(present ? view.layout.shape[2] / keys_[2] : 1);
  }

  static void putPairs(Dispatch& dispatch, const Operand& pairs) {
    dispatch.putAddress(pairs, Access::Read);
    for (int axis = 0; axis < 4; ++axis) dispatch.put(pairs ? pairs.layout.strides[axis] : 0);
  }

  // The most rows of the other side that a workgroup walks, from the start of a block.
  int64_t reachOf(const Pass& pass, int64_t ownRows) const {
    const int64_t rowsPerTime = pass.other.layout.shape[2] / keys_[2];
    return std::min((band_.end - band_.begin + ownRows) * rowsPerTime + kBlock, rowsOf(pass.other));
  }

  // The other side is cut up to fill the chip, and to keep loops below the limit at which some drivers end them.
  int64_t blocksPerPart(const Pass& pass, int64_t reach, int64_t groups) const {
    const Tuning& tuning = lowering_.target.tuning;
    const int64_t blocks = ceilDiv(reach, kBlock);
    const int64_t filling = std::clamp<int64_t>(4 * tuning.units / groups, 1, kMostFillingParts);
    const int64_t wanted = tuning.alwaysSplits ? ceilDiv(blocks, 3) : std::max<int64_t>(ceilDiv(blocks, filling), 2);
    const int64_t loopsPerBlock = 160 + (widthOf(pass.own) + widthOf(pass.ownSecond)) / 2;
    return std::clamp<int64_t>(32768 / loopsPerBlock, 1, wanted);
  }

  void addPass(const Pass& pass) {
    const Dims& shape = pass.target.layout.shape;
    const int64_t rowsPerLane = pass.gradient || rowsOf(pass.own) > 8 ? 4 : 1;
    const int64_t slices = shape[3] > kBlock ? 2 : 1;
    const int64_t slabs = ceilDiv(shape[3], slices * kBlock);
    const int64_t blocks = ceilDiv(rowsOf(pass.own), 8 * rowsPerLane);
    const int64_t groups = shape[0] * keys_[2] * blocks * slabs;
    const int64_t reach = reachOf(pass, 8 * rowsPerLane);
    const int64_t partRows = blocksPerPart(pass, reach, groups) * kBlock;
    const int64_t parts = ceilDiv(reach, partRows);

    // The views of partial results describe the first part, and the shader steps on to the others.
    const Operand partials = parts > 1 ? lowering_.reserve(DType::F32, shape.with(0, parts * shape[0])) : pass.target;
    const Operand statistics =
        parts > 1 && !pass.gradient ? lowering_.reserve(DType::F32, {parts, statistics_.layout.count()}) : statistics_;
    const std::array inputs{&pass.own, &pass.other, &pass.ownSecond, &pass.otherSecond, &pass.mixed};
    const auto isPacked = [](const Operand* view) { return view->buffer == nullptr || comesInPacks(view->layout, 4); };

    Dispatch& dispatch = lowering_.add(Shader::Attention, groups * reach * (widthOf(pass.own) + slices * kBlock));
    dispatch.groups = groups * parts;
    dispatch.specialize(rowsPerLane, slices, pass.gradient, pass.ownsKeys, static_cast<bool>(attention_.mask),
                        lowering_.target.tuning.vectors && std::ranges::all_of(inputs, isPacked),
                        static_cast<bool>(attention_.bias), attention_.softCap != 0, attention_.keys.dtype);
    for (const Operand* view : inputs) putView(dispatch, *view, Access::Read);
    putView(dispatch, partials, Access::Write);
    dispatch.putAddress(statistics, pass.gradient ? Access::Read : Access::Write);
    dispatch.putAddress(deltas_, Access::Read);
    dispatch.putAddress(attention_.sinks, Access::Read);
    putPairs(dispatch, attention_.mask);
    putPairs(dispatch, attention_.bias);
    dispatch.put(dispatch.groups);
    for (const int64_t extent : {slabs, blocks, keys_[2], shape[0]}) dispatch.putDivisor(extent);
    dispatch.put(partRows, parts == 1, queries_[1], band_.begin, band_.end);
    dispatch.putFloat(attention_.scale);
    dispatch.putFloat(attention_.softCap);
    dispatch.putFloat(attention_.softCap != 0 ? 1 / attention_.softCap : 0);
    dispatch.putFloat(1 / static_cast<float>(std::bit_ceil(static_cast<uint64_t>(keys_[1]))));
    if (parts > 1) addMerge(pass, partials, statistics, parts);
  }

  void addMerge(const Pass& pass, const Operand& partials, const Operand& statistics, int64_t parts) {
    const Dims& shape = pass.target.layout.shape;
    Dispatch& dispatch = lowering_.add(Shader::AttentionMerge, partials.layout.count());
    dispatch.groups = ceilDiv(shape.product(), kGroupSize);
    putView(dispatch, pass.target, Access::Write);
    dispatch.putAddress(partials, Access::Read);
    dispatch.putAddress(pass.gradient ? Operand{} : statistics, Access::Read);
    dispatch.putAddress(pass.gradient ? Operand{} : statistics_, Access::Write);
    for (const int axis : {3, 2, 1}) dispatch.putDivisor(shape[axis]);
    dispatch.put(shape.product() / shape[3], parts);
  }

  Lowering& lowering_;
  const Attention& attention_;
  Dims queries_;
  Dims keys_;
  Range band_;
  Operand statistics_;
  Operand deltas_;
};

}  // namespace

void lower(Lowering& lowering, const Kernel& /*kernel*/, const Attention& attention) {
  AttentionLowering(lowering, attention).run();
}

}  // namespace scoria::vulkan
