#include "cpu/attention_block.h"

#include <limits>

namespace scoria::cpu {
namespace {

// Of one segment, in whole panels of any instruction set.
int64_t mostKeys(const Heads& heads) { return std::min(roundUp(heads.keys, 4 * kRowPadding), kSegment); }

}  // namespace

QueryBlock::QueryBlock(const Heads& heads, int64_t mostRows, Workspace& space)
    : heads_(heads),
      pitch_(roundUp(heads.width, kRowPadding)),
      valuePitch_(roundUp(heads.valueWidth, kRowPadding)),
      scaled_(space.take<float>(mostRows * pitch_)),
      sights_(space.take<Sight>(mostRows)),
      results_(space.take<float*>(mostRows)),
      tally_{space.take<float>(mostRows), space.take<float>(mostRows)},
      scores_(space.take<float>(kMostAttending * kScorePitch)),
      share_(shareAt(space.take<float>(shareSize(heads, kMostAttending)), heads, kMostAttending)),
      panels_(space.take<float>(mostKeys(heads) * heads.width)),
      widened_(space.take<float>(mostKeys(heads) * valuePitch_)) {}

int64_t QueryBlock::shareSize(const Heads& heads, int64_t rows) {
  return 2 * roundUp(rows, kRowPadding) + rows * roundUp(heads.valueWidth, kRowPadding);
}

Share QueryBlock::shareAt(float* floats, const Heads& heads, int64_t rows) {
  const int64_t padded = roundUp(rows, kRowPadding);
  return {{floats, floats + padded}, floats + 2 * padded, roundUp(heads.valueWidth, kRowPadding)};
}

void QueryBlock::open(int64_t pair, Range queries) {
  pair_ = pair;
  batch_ = pair / heads_.keyHeads;
  firstHead_ = pair % heads_.keyHeads * heads_.group;
  queries_ = queries;
  rows_ = lengthOf(queries) * heads_.group;
  scaledQueries_ = 0;
}

void QueryBlock::meet(int64_t segment, const Share* kept, const Stop& next) {
  const int64_t origin = segment * kSegment;
  const Range seen = look({origin, std::min(origin + kSegment, heads_.keys)});
  if (lengthOf(seen) == 0 && kept == nullptr) return;
  Meeting meeting{.scoring = heads_.scoring,
                  .keys = heads_.rowsOf(heads_.family.keys, pair_).from(origin),
                  .values = heads_.rowsOf(heads_.family.values, pair_).from(origin),
                  .panels = panels_,
                  .packed = rows_ > kMostAttending,
                  .scores = scores_};
  if (meeting.packed) heads_.loops.packKeys(panels_, meeting.keys, seen);
  // Rows that lie far apart would crowd a few sets of the second-level cache.
  constexpr int64_t kWidestSpread = 64 << 10;
  const bool asIfWidened =
      meeting.values.dtype == DType::F32 && meeting.values.stride * lengthOf(seen) <= kWidestSpread;
  if (heads_.valueWidth != valuePitch_ || (meeting.packed && !asIfWidened)) {
    heads_.loops.widen(widened_ + seen.begin * valuePitch_, valuePitch_, meeting.values.within(seen), 1);
    meeting.values = {reinterpret_cast<std::byte*>(widened_), DType::F32, valuePitch_, seen.end, valuePitch_};
  }
  for (int64_t first = 0; first < rows_; first += kMostAttending) {
    meeting.queries = scaled_ + first * pitch_;
    meeting.sights = sights_ + first;
    meeting.rows = std::min(kMostAttending, rows_ - first);
    scaleQueries(first + meeting.rows);
    planFetches(meeting, first, next);
    heads_.loops.attend(meeting, kept != nullptr ? kept->from(first) : share_);
    if (kept != nullptr) continue;
    heads_.loops.merge(tally_.from(first), results_ + first, share_, meeting.rows, heads_.valueWidth, unset_);
  }
  unset_ = false;
}

// Before any key, only a sink has weight.
void QueryBlock::startResults() {
  unset_ = true;
  const Dims& strides = heads_.family.result.layout.strides;
  const int64_t group = heads_.group, rows = rows_, step = strides[1];
  for (int64_t member = 0; member < group; ++member) {
    float* result = dataOf<float>(heads_.family.result) + batch_ * strides[0] + queries_.begin * step +
                    (firstHead_ + member) * strides[2];
    const float sink = heads_.sinkOf(firstHead_ + member);
    const float peak = std::max(sink, std::numeric_limits<float>::lowest());
    const float total = sink == -INFINITY ? 0 : std::isfinite(sink) ? kPeakWeight : NAN;
    for (int64_t row = member; row < rows; row += group, result += step) {
      results_[row] = result;
      tally_.peaks[row] = peak;
      tally_.totals[row] = total;
    }
  }
}

void QueryBlock::merge(const Share& share) {
  heads_.loops.merge(tally_, results_, share, rows_, heads_.valueWidth, std::exchange(unset_, false));
}

void QueryBlock::finishResults() const {
  for (int64_t row = 0; unset_ && row < rows_; ++row) std::fill_n(results_[row], heads_.valueWidth, 0.0F);
}

// Finds what each row sees of the keys, and returns what they see together.
Range QueryBlock::look(Range keys) {
  constexpr int64_t kQueriesAhead = 8;
  const Attention& family = heads_.family;
  const int64_t group = heads_.group;
  Sight* sight = sights_;
  if (!family.mask && !family.bias) {
    const Range band = heads_.band;
    for (int64_t query = queries_.begin, end = queries_.end; query < end; ++query) {
      const Range own = Heads::cut(band, query, keys);
      for (int64_t member = 0; member < group; ++member, ++sight) {
        sight->keys.begin = own.begin;
        sight->keys.end = own.end;
        sight->mask = nullptr;
        sight->bias = nullptr;
      }
    }
    const Range reach = heads_.reachOf(queries_);
    return Heads::cut(reach, 0, keys);
  }
  const bool alike = !family.bias && family.mask.layout.strides[1] == 0;
  Range seen;
  for (int64_t query = queries_.begin; query < queries_.end; ++query) {
    if (family.mask) heads_.fetchMask(batch_, firstHead_, query + kQueriesAhead, keys);
    for (int64_t member = 0; member < (alike ? 1 : group); ++member) {
      const Sight own = heads_.sightOf(batch_, firstHead_ + member, query, keys);
      sight = std::fill_n(sight, alike ? group : 1, own);
      seen = hull(seen, own.keys);
    }
  }
  return seen;
}

// Readies at least that many rows.
void QueryBlock::scaleQueries(int64_t rows) {
  const int64_t done = scaledQueries_, group = heads_.group;
  if (done * group >= rows) return;
  scaledQueries_ = ceilDiv(rows, group);
  for (int64_t member = 0; member < group; ++member) {
    const HeadRows own = Heads::rowsOf(heads_.family.queries, batch_, firstHead_ + member);
    heads_.loops.widen(scaled_ + (done * group + member) * pitch_, group * pitch_,
                       own.within({queries_.begin + done, queries_.begin + scaledQueries_}), heads_.family.scale);
  }
}

// The memory of some rows of queries: all of it, if a group's heads are neighbours.
HeadRows QueryBlock::queryRows(int64_t pair, Range queries, Range rows) const {
  const int64_t group = heads_.group;
  const Operand& operand = heads_.family.queries;
  HeadRows all = Heads::rowsOf(operand, pair / heads_.keyHeads, pair % heads_.keyHeads * group);
  if (operand.layout.strides[2] == all.width) all.width *= group;
  return all.within(
      {queries.begin + rows.begin / group, std::min(queries.begin + ceilDiv(rows.end, group), queries.end)});
}

// A few rows wait for memory, and stream the next keys as they go. Many rows each fetch a part of the next segment.
void QueryBlock::planFetches(Meeting& meeting, int64_t firstRow, const Stop& next) const {
  const Attention& family = heads_.family;
  const int64_t origin = next.segment * kSegment, endRow = firstRow + meeting.rows;
  if (!meeting.packed && next.pair >= 0) meeting.nextKeys = heads_.rowsOf(family.keys, next.pair).from(origin);
  meeting.soon = {};
  if (rows_ <= kStripRows) return;
  if (unset_ && endRow < rows_) meeting.soon.queries = queryRows(pair_, queries_, {endRow, endRow + kMostAttending});
  if (next.pair < 0) return;
  if (lengthOf(next.queries) > 0 && endRow == rows_)
    meeting.soon.queries = queryRows(next.pair, next.queries, {0, kMostAttending});
  if (!meeting.packed) return;
  const int64_t count = std::min(kSegment, heads_.keys - origin);
  const Range part{origin + count * firstRow / rows_, origin + count * endRow / rows_};
  meeting.soon.keys = heads_.rowsOf(family.keys, next.pair).within(part);
  meeting.soon.values = heads_.rowsOf(family.values, next.pair).within(part);
}

}  // namespace scoria::cpu
