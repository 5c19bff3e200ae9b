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

  // The other side is cut up to fill the chip, and to keep loops below the limit at which some drivers end them.
  int64_t blocksPerPart(const Pass& pass, int64_t groups) const {
    const Tuning& tuning = lowering_.target.tuning;
    const int64_t blocks = ceilDiv(rowsOf(pass.other), kBlock);
    const int64_t filling = std::clamp<int64_t>(4 * tuning.units / groups, 1, kMostFillingParts);
    const int64_t wanted = tuning.alwaysSplits ? ceilDiv(blocks, 3) : std::max<int64_t>(ceilDiv(blocks, filling), 2);
    const int64_t loopsPerBlock = 96 + (widthOf(pass.own) + widthOf(pass.ownSecond)) / 2;
    return std::clamp<int64_t>(32768 / loopsPerBlock, 1, wanted);
  }

  void addPass(const Pass& pass) {
    const Dims& shape = pass.target.layout.shape;
    const int64_t rowsPerLane = pass.gradient || rowsOf(pass.own) > 8 ? 4 : 1;
    const int64_t slices = shape[3] > kBlock ? 2 : 1;
    const int64_t slabs = ceilDiv(shape[3], slices * kBlock);
    const int64_t blocks = ceilDiv(rowsOf(pass.own), 8 * rowsPerLane);
    const int64_t groups = shape[0] * keys_[2] * blocks * slabs;
    const int64_t partRows = blocksPerPart(pass, groups) * kBlock;
    const int64_t parts = ceilDiv(rowsOf(pass.other), partRows);

    // The views of partial results describe the first part, and the shader steps on to the others.
    const Operand partials = parts > 1 ? lowering_.reserve(DType::F32, shape.with(0, parts * shape[0])) : pass.target;
    const Operand statistics =
        parts > 1 && !pass.gradient ? lowering_.reserve(DType::F32, {parts, statistics_.layout.count()}) : statistics_;
    const Operand& mask = attention_.mask;
    const std::array inputs{&pass.own, &pass.other, &pass.ownSecond, &pass.otherSecond, &pass.mixed};
    const auto isPacked = [](const Operand* view) { return view->buffer == nullptr || comesInPacks(view->layout, 4); };

    Dispatch& dispatch =
        lowering_.add(Shader::Attention, groups * rowsOf(pass.other) * (widthOf(pass.own) + slices * kBlock));
    dispatch.groups = groups * parts;
    dispatch.specialize(rowsPerLane, slices, pass.gradient, pass.ownsKeys, static_cast<bool>(mask),
                        lowering_.target.tuning.vectors && std::ranges::all_of(inputs, isPacked));
    for (const Operand* view : inputs) putView(dispatch, *view, Access::Read);
    putView(dispatch, partials, Access::Write);
    dispatch.putAddress(statistics, pass.gradient ? Access::Read : Access::Write);
    dispatch.putAddress(deltas_, Access::Read);
    dispatch.putAddress(mask, Access::Read);
    for (int axis = 0; axis < 4; ++axis) dispatch.put(mask ? mask.layout.strides[axis] : 0);
    dispatch.put(dispatch.groups);
    for (const int64_t extent : {slabs, blocks, keys_[2], shape[0]}) dispatch.putDivisor(extent);
    dispatch.put(partRows, parts == 1, queries_[1], attention_.causal ? keys_[1] - queries_[1] : keys_[1]);
    dispatch.putFloat(attention_.scale);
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
  Operand statistics_;
  Operand deltas_;
};

}  // namespace

void lower(Lowering& lowering, const Kernel& /*kernel*/, const Attention& attention) {
  AttentionLowering(lowering, attention).run();
}

}  // namespace scoria::vulkan
