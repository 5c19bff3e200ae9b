// Attention over a cache of pages.
#include "vulkan/gangs.h"

namespace scoria::vulkan {
namespace {

// As in paged_attention.comp.
constexpr int64_t kSegment = 128;
constexpr int64_t kMostSlots = 16;
constexpr int64_t kFloatsForQuad = 8;
// The most floats of segments that are kept side by side.
constexpr int64_t kSegmentsBudget = 1 << 24;
// Below the limit at which some drivers end an invocation's loops.
constexpr int64_t kMostLoops = 49152;

class PagedLowering {
 public:
  PagedLowering(Lowering& lowering, const PagedAttention& attention)
      : lowering_(lowering),
        tuning_(lowering.target.tuning),
        attention_(attention),
        rows_(attention.queries.layout.shape[0]),
        heads_(attention.queries.layout.shape[1]),
        keyHeads_(attention.keys.layout.shape[1]),
        keyWidth_(attention.keys.layout.shape[2]),
        valueWidth_(attention.values.layout.shape[2]),
        quads_(ceilDiv(valueWidth_, 4)),
        across_(quads_ > 16 ? 32 : 16) {
    const int64_t group = heads_ / keyHeads_;
    // Only rows of one text can share their keys.
    const bool readsPrompt = rows_ > 64 || rows_ >= 8 * attention.spans.layout.shape[0];
    // A driver that gains nothing from vector loads is slow to compile, and so gets one size.
    slots_ = !tuning_.vectors ? 8 : readsPrompt ? kMostSlots : group > 4 ? 8 : 4;
    tileHeads_ = ceilDiv(group, ceilDiv(group, slots_));
    tileRows_ = readsPrompt ? slots_ / tileHeads_ : 1;
    grid_ = {ceilDiv(quads_, across_), ceilDiv(group, tileHeads_), keyHeads_, ceilDiv(rows_, tileRows_)};
  }

  void run() {
    int64_t segments = ceilDiv(attention_.table.layout.shape[1] * PagedAttention::kPageTokens, kSegment);
    if (attention_.window > 0) segments = std::min(segments, (attention_.window + tileRows_) / kSegment + 2);
    const Dims sums{rows_ * heads_ * quads_, kFloatsForQuad};
    const bool idles = tuning_.alwaysSplits || grid_.product() < 8 * tuning_.units;
    if (segments > 1 && tileRows_ == 1 && idles && segments * sums.product() <= kSegmentsBudget) {
      const Operand partials = lowering_.reserve(DType::F32, sums.inserted(0, segments));
      addPass(partials, {0, segments}, true, false);
      return addMerge(partials, segments);
    }
    // A long text takes several passes, each of which goes on from the sums of the last.
    const int64_t step =
        tuning_.alwaysSplits ? 1 : std::max<int64_t>(kMostLoops / tileRows_ / (256 + keyWidth_ / 3), 1);
    const Operand carried = segments > step ? lowering_.reserve(DType::F32, sums) : Operand{};
    for (int64_t first = 0; first == 0 || first < segments; first += step)
      addPass(carried, {first, std::min(first + step, segments)}, false, first + step >= segments);
  }

 private:
  void addPass(const Operand& sums, Range segments, bool splits, bool finishes) {
    const int64_t count = segments.end - segments.begin;
    const Layout& queries = attention_.queries.layout;
    const bool packed = tuning_.vectors && comesInPacks(attention_.valuePages.layout, 4);
    Dispatch& dispatch = lowering_.add(
        Shader::PagedAttention, grid_.product() * count * kSegment * (keyWidth_ + 4 * across_) * (1 + slots_ / 4));
    dispatch.groups = grid_.product() * (splits ? count : 1);
    dispatch.specialize(slots_, across_, attention_.keyPages.dtype, splits, attention_.softCap != 0, packed);
    putPages(dispatch, &attention_, Access::Read);
    dispatch.putAddress(attention_.queries, Access::Read);
    dispatch.putAddress(attention_.sinks, Access::Read);
    dispatch.putAddress(sums, Access::Update);
    dispatch.putAddress(finishes ? attention_.result : Operand{}, Access::Write);
    dispatch.put(queries.strides[0], queries.strides[1], rows_, heads_ / keyHeads_, tileRows_, tileHeads_,
                 dispatch.groups);
    for (const int64_t extent : grid_) dispatch.putDivisor(extent);
    dispatch.put(segments.begin, splits ? 1 : count, finishes,
                 attention_.window > 0 ? std::min(attention_.window, kMaxElements) : kMaxElements);
    dispatch.putFloat(attention_.scale);
    dispatch.putFloat(attention_.softCap);
    dispatch.putFloat(attention_.softCap != 0 ? 1 / attention_.softCap : 0);
  }

  void addMerge(const Operand& partials, int64_t segments) {
    const int64_t count = rows_ * heads_ * quads_;
    Dispatch& dispatch = lowering_.add(Shader::PagedMerge, partials.layout.count());
    dispatch.groups = ceilDiv(count, kGroupSize);
    dispatch.putAddress(partials, Access::Read);
    dispatch.putAddress(attention_.sinks, Access::Read);
    dispatch.putAddress(attention_.result, Access::Write);
    dispatch.putDivisor(quads_);
    dispatch.put(heads_, valueWidth_, count, segments);
  }

  Lowering& lowering_;
  const Tuning& tuning_;
  const PagedAttention& attention_;
  int64_t rows_;
  int64_t heads_;
  int64_t keyHeads_;
  int64_t keyWidth_;
  int64_t valueWidth_;
  int64_t quads_;
  int64_t across_;
  int64_t slots_ = 0;
  int64_t tileHeads_ = 0;
  int64_t tileRows_ = 0;
  Dims grid_;  // slabs of the width, blocks of a group's heads, key heads and tiles of rows
};

}  // namespace

void putPages(Dispatch& dispatch, const PagedAttention* attention, Access access) {
  const PagedAttention& given = attention != nullptr ? *attention : PagedAttention{};
  const auto extent = [](const Operand& operand, int axis) { return operand ? operand.layout.shape[axis] : 0; };
  dispatch.putAddress(given.keyPages, access);
  dispatch.putAddress(given.valuePages, access);
  dispatch.putAddress(given.spans, Access::Read);
  dispatch.putAddress(given.table, Access::Read);
  dispatch.put(extent(given.keyPages, 0), extent(given.table, 0), extent(given.table, 1), extent(given.keys, 1),
               extent(given.keys, 2), extent(given.values, 2));
}

void lowerAttending(Lowering& lowering, const PagedAttention& attention) { PagedLowering(lowering, attention).run(); }

void lower(Lowering& lowering, const Kernel& kernel, const PagedAttention& /*attention*/) {
  lowerStages(lowering, std::array{&kernel});
}

}  // namespace scoria::vulkan
