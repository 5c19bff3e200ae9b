#include "cpu/paged_block.h"

#include <limits>
#include <utility>

namespace scoria::cpu {
namespace {

float* floatsOfHead(const Operand& operand, int64_t row, int64_t head) {
  return dataOf<float>(operand) + row * operand.layout.strides[0] + head * operand.layout.strides[1];
}

}  // namespace

PagedHeads::PagedHeads(const Simd& table, const PagedAttention& attention)
    : simd(table),
      family(attention),
      transfer(simd.transfer(family.keyPages.dtype)),
      size(sizeOf(family.keyPages.dtype)),
      keyHeads(family.keys.layout.shape[1]),
      group(family.queries.layout.shape[1] / keyHeads),
      width(family.keys.layout.shape[2]),
      valueWidth(family.values.layout.shape[2]),
      pitch(roundUp(width, kRowPadding)),
      valuePitch(roundUp(valueWidth, kRowPadding)) {}

void PagedHeads::store(const PagedQueries& queries, Range positions) const {
  positions = overlap(positions, queries.positions);
  for (int64_t at = positions.begin; at < positions.end; ++at) {
    const int64_t row = queries.row + at - queries.positions.begin, slot = at % kPageTokens;
    transfer.store({pageOf(family.keyPages, queries, at) + slot * size, 0, kPageTokens, 1, width},
                   floatsOfHead(family.keys, row, queries.head));
    transfer.store({pageOf(family.valuePages, queries, at) + slot * valueWidth * size, 0, 1, 1, valueWidth},
                   floatsOfHead(family.values, row, queries.head));
  }
}

PagedBlock::PagedBlock(const PagedHeads& heads, int64_t mostRows, Workspace& space)
    : heads_(heads),
      scaled_(space.take<float>(mostRows * heads.pitch)),
      sights_(space.take<Sight>(mostRows)),
      results_(space.take<float*>(mostRows)),
      tally_{space.take<float>(mostRows), space.take<float>(mostRows)},
      scores_(space.take<float>(kMostAttending * kScorePitch)),
      share_(heads.shareAt(space.take<float>(heads.shareSize(kMostAttending)), kMostAttending)),
      widened_(space.take<float>(kSegment * (heads.width + heads.valuePitch))) {}

// Before any key, only a sink has weight.
void PagedBlock::open(const PagedQueries& queries) {
  const PagedAttention& family = heads_.family;
  const int64_t group = heads_.group, count = lengthOf(queries.positions);
  queries_ = queries;
  rows_ = count * group;
  unset_ = true;
  for (int64_t member = 0; member < group; ++member) {
    const int64_t head = queries.head * group + member;
    const HeadRows own{reinterpret_cast<const std::byte*>(floatsOfHead(family.queries, queries.row, head)), DType::F32,
                       family.queries.layout.strides[0], count, heads_.width};
    heads_.simd.attention->widen(scaled_ + member * heads_.pitch, group * heads_.pitch, own, family.scale);
    const float sink = family.sinks ? dataOf<const float>(family.sinks)[head] : -INFINITY;
    for (int64_t i = 0, row = member; i < count; ++i, row += group) {
      results_[row] = floatsOfHead(family.result, queries.row + i, head);
      tally_.peaks[row] = std::max(sink, std::numeric_limits<float>::lowest());
      tally_.totals[row] = sink == -INFINITY ? 0 : std::isfinite(sink) ? kPeakWeight : NAN;
    }
  }
}

void PagedBlock::meet(int64_t segment, const Share* kept, const std::byte* nextKeys) {
  const PagedAttention& family = heads_.family;
  const int64_t origin = segment * kSegment;
  const auto seenBy = [&](Range positions) {
    const Range keys = overlap(heads_.reachOf(positions), {origin, origin + kSegment});
    return keys.begin < keys.end ? Range{keys.begin - origin, keys.end - origin} : Range{};
  };
  Sight* sight = sights_;
  for (int64_t at = queries_.positions.begin; at < queries_.positions.end; ++at)
    sight = std::fill_n(sight, heads_.group, Sight{seenBy({at, at + 1})});

  PagedMeeting meeting{.softCap = family.softCap,
                       .keys = {{}, family.keyPages.dtype, heads_.width},
                       .values = {{}, family.valuePages.dtype, heads_.valueWidth},
                       .streams = true,
                       .nextKeys = nextKeys,
                       .scores = scores_};
  const Range seen = seenBy(queries_.positions), pages{seen.begin / kPageTokens, ceilDiv(seen.end, kPageTokens)};
  for (int64_t page = pages.begin; page < pages.end; ++page) {
    meeting.keys.at[page] = heads_.pageOf(family.keyPages, queries_, origin + page * kPageTokens);
    meeting.values.at[page] = heads_.pageOf(family.valuePages, queries_, origin + page * kPageTokens);
  }
  if (rows_ > kMostAttending || heads_.valueWidth != heads_.valuePitch) widenPages(meeting, pages);
  for (int64_t first = 0; first < rows_; first += kMostAttending) {
    meeting.queries = scaled_ + first * heads_.pitch;
    meeting.sights = sights_ + first;
    meeting.rows = std::min(kMostAttending, rows_ - first);
    heads_.simd.attendPages(meeting, kept != nullptr ? kept->from(first) : share_);
    if (kept != nullptr) continue;
    heads_.simd.attention->merge(tally_.from(first), results_ + first, share_, meeting.rows, heads_.valueWidth, unset_);
  }
  unset_ &= kept != nullptr;
}

void PagedBlock::merge(const Share& share) {
  heads_.simd.attention->merge(tally_, results_, share, rows_, heads_.valueWidth, std::exchange(unset_, false));
}

// Many rows repay converting the pages once.
void PagedBlock::widenPages(PagedMeeting& meeting, Range pages) {
  const auto widen = [&](Pages& all, float* to, int64_t rows, int64_t width, int64_t pitch) {
    for (int64_t page = pages.begin; page < pages.end; ++page) {
      heads_.simd.attention->widen(to + page * rows * pitch, pitch, {all.at[page], all.dtype, width, rows, width}, 1);
      all.at[page] = reinterpret_cast<const std::byte*>(to + page * rows * pitch);
    }
    all.dtype = DType::F32;
  };
  widen(meeting.values, widened_, kPageTokens, heads_.valueWidth, heads_.valuePitch);
  widen(meeting.keys, widened_ + kSegment * heads_.valuePitch, heads_.width, kPageTokens, kPageTokens);
  meeting.values.width = heads_.valuePitch;
  meeting.streams = false;
}

}  // namespace scoria::cpu
