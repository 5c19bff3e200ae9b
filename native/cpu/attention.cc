// A block of queries, with all the heads that share a key head, meets the keys one segment at a time. Threads share the
// blocks, or if those are few, as in decoding, the segments. Either way the bits are the same.
#include <atomic>

#include "cpu/attention_heads.h"

namespace scoria::cpu {
namespace {

// Packing a segment costs about as much as four rows do.
constexpr int64_t kMostBlockRows = 64 * kStripRows;
constexpr int64_t kFewRows = 2 * kMostAttending;

Range segmentsOf(Range keys) { return {keys.begin / kSegment, ceilDiv(keys.end, kSegment)}; }

// The floats of a Share of that many rows, and one laid out in them.
int64_t shareSize(const Heads& heads, int64_t rows) {
  return 2 * roundUp(rows, kRowPadding) + rows * roundUp(heads.valueWidth, kRowPadding);
}
Share shareAt(float* floats, const Heads& heads, int64_t rows) {
  const int64_t padded = roundUp(rows, kRowPadding);
  return {{floats, floats + padded}, floats + 2 * padded, roundUp(heads.valueWidth, kRowPadding)};
}

// One thread's work on a block. The heads of a group take turns in the rows.
class Block {
 public:
  Block(const Heads& heads, int64_t mostRows, Workspace& space)
      : heads_(heads),
        pitch_(roundUp(heads.width, kRowPadding)),
        valuePitch_(roundUp(heads.valueWidth, kRowPadding)),
        scaled_(space.take<float>(mostRows * pitch_)),
        sights_(space.take<Sight>(mostRows)),
        results_(space.take<float*>(mostRows)),
        tally_{space.take<float>(mostRows), space.take<float>(mostRows)},
        scores_(space.take<float>(kMostAttending * kScorePitch)),
        share_(shareAt(space.take<float>(shareSize(heads, kMostAttending)), heads, kMostAttending)),
        panels_(space.take<float>(kSegment * heads.width)),
        widened_(space.take<float>(kSegment * valuePitch_)) {}

  // `pair` numbers the batches and their key heads.
  void open(int64_t pair, Range queries) {
    batch_ = pair / heads_.keyHeads;
    firstHead_ = pair % heads_.keyHeads * heads_.group;
    queries_ = queries;
    rows_ = lengthOf(queries) * heads_.group;
    keys_ = Heads::rowsOf(heads_.family.keys, batch_, pair % heads_.keyHeads);
    values_ = Heads::rowsOf(heads_.family.values, batch_, pair % heads_.keyHeads);
    for (int64_t member = 0; member < heads_.group; ++member) {
      HeadRows own = Heads::rowsOf(heads_.family.queries, batch_, firstHead_ + member).from(queries.begin);
      own.count = lengthOf(queries);
      heads_.loops.widen(scaled_ + member * pitch_, heads_.group * pitch_, own, heads_.family.scale);
    }
  }

  // Sets the results to those of no keys, in which only a sink has weight.
  void startResults() {
    const Dims& strides = heads_.family.result.layout.strides;
    float* results = dataOf<float>(heads_.family.result) + batch_ * strides[0];
    for (int64_t member = 0; member < heads_.group; ++member) {
      const float sink = heads_.sinkOf(firstHead_ + member);
      for (int64_t query = queries_.begin, row = member; query < queries_.end; ++query, row += heads_.group) {
        results_[row] = results + query * strides[1] + (firstHead_ + member) * strides[2];
        std::fill_n(results_[row], heads_.valueWidth, 0.0F);
        tally_.peaks[row] = std::max(sink, std::numeric_limits<float>::lowest());
        tally_.totals[row] = sink == -INFINITY ? 0 : std::isfinite(sink) ? kPeakWeight : NAN;
      }
    }
  }

  void merge(const Share& share) { merge(share, 0, rows_); }

  // Leaves the segment's share in `kept`, or without that merges it. The segment after it may be fetched meanwhile.
  void meet(int64_t segment, const Share* kept, bool continues) {
    const int64_t origin = segment * kSegment;
    const Range seen = look({origin, std::min(origin + kSegment, heads_.keys)});
    if (lengthOf(seen) == 0 && kept == nullptr) return;
    Meeting meeting{.scoring = heads_.scoring,
                    .keys = keys_.from(origin),
                    .values = values_.from(origin),
                    .panels = panels_,
                    .packed = rows_ > kMostAttending,
                    .scores = scores_};
    if (meeting.packed) heads_.loops.packKeys(panels_, meeting.keys, seen);
    else if (continues) meeting.nextKeys = keys_.from(origin + kSegment).data;
    const bool scattered = values_.dtype != DType::F32 || values_.stride != valuePitch_;
    if (values_.width != valuePitch_ || (meeting.packed && scattered)) {
      HeadRows used = meeting.values.from(seen.begin);
      used.count = lengthOf(seen);
      heads_.loops.widen(widened_ + seen.begin * valuePitch_, valuePitch_, used, 1);
      meeting.values = {reinterpret_cast<std::byte*>(widened_), DType::F32, valuePitch_, seen.end, valuePitch_};
    }
    for (int64_t first = 0; first < rows_; first += kMostAttending) {
      meeting.queries = scaled_ + first * pitch_;
      meeting.sights = sights_ + first;
      meeting.rows = std::min(kMostAttending, rows_ - first);
      heads_.loops.attend(meeting, kept != nullptr ? kept->from(first) : share_);
      if (kept == nullptr) merge(share_, first, meeting.rows);
    }
  }

 private:
  void merge(const Share& share, int64_t first, int64_t rows) {
    heads_.loops.merge(tally_.from(first), results_ + first, share, rows, heads_.valueWidth);
  }

  // Finds what each row sees of the keys, and returns what they see together.
  Range look(Range keys) {
    const Attention& family = heads_.family;
    const bool alike = !family.bias && (!family.mask || family.mask.layout.strides[1] == 0);
    Range seen;
    Sight* sight = sights_;
    for (int64_t query = queries_.begin; query < queries_.end; ++query) {
      for (int64_t member = 0; member < heads_.group; ++member, ++sight) {
        *sight = member > 0 && alike ? sight[-1] : heads_.sightOf(batch_, firstHead_ + member, query, keys);
        seen = hull(seen, sight->keys);
      }
    }
    return seen;
  }

  const Heads& heads_;
  const int64_t pitch_;
  const int64_t valuePitch_;
  float* const scaled_;
  Sight* const sights_;
  float** const results_;
  const Tally tally_;
  float* const scores_;
  const Share share_;
  float* const panels_;
  float* const widened_;

  int64_t batch_ = 0;
  int64_t firstHead_ = 0;
  Range queries_;
  int64_t rows_ = 0;
  HeadRows keys_{};
  HeadRows values_{};
};

// The keys from the first that any query sees to the last. A mask is worth reading for this only if the queries are
// few.
Range keysInUse(const Heads& heads) {
  const Range reach = heads.reachOf({0, heads.queries});
  const Operand& mask = heads.family.mask;
  if (!mask || heads.scoring.maskStride != 1 || heads.queries * heads.group > kFewRows) return reach;
  const Dims& strides = mask.layout.strides;
  const auto extent = [&](int axis) { return strides[axis] == 0 ? 1 : mask.layout.shape[axis]; };
  Range used;
  for (int64_t batch = 0; batch < extent(0); ++batch) {
    for (int64_t head = 0; head < extent(1); ++head) {
      for (int64_t query = 0; query < extent(2); ++query) {
        const uint8_t* row = dataOf<const uint8_t>(mask) + batch * strides[0] + head * strides[1] + query * strides[2];
        used = hull(used, heads.loops.trim(row, reach));
      }
    }
  }
  return used;
}

// In the units of ThreadPool::forRanges.
int64_t costOf(const Heads& heads, int64_t rows, int64_t keys) {
  return std::min<int64_t>(keys, 1 << 16) * (heads.width + heads.valueWidth) * (rows + 4) / 8;
}

void shareBlocks(const Machine& machine, const Heads& heads, Range keys) {
  const int64_t pairs = heads.batches * heads.keyHeads;
  const int64_t wanted = machine.pool.threads() == 1 ? 1 : ceilDiv(4 * machine.pool.threads(), pairs);
  const int64_t rows = heads.queries * heads.group;
  const int64_t cuts = std::max(ceilDiv(rows, kMostBlockRows), std::min(wanted, rows / kFewRows));
  const int64_t even = ceilDiv(heads.queries, cuts);
  const int64_t span = std::min(even > kStripRows ? roundUp(even, kStripRows) : even, heads.queries);
  const int64_t blocks = ceilDiv(heads.queries, span);
  const auto work = [&](int64_t begin, int64_t end, Workspace& space) {
    Block block(heads, span * heads.group, space);
    for (int64_t i = begin; i < end; ++i) {
      // The last queries see the most keys, and so go first.
      const int64_t first = (blocks - 1 - i / pairs) * span;
      const Range queries{first, std::min(first + span, heads.queries)}, reach = heads.reachOf(queries);
      const Range segments = segmentsOf({std::max(reach.begin, keys.begin), std::min(reach.end, keys.end)});
      block.open(i % pairs, queries);
      block.startResults();
      for (int64_t s = segments.begin; s < segments.end; ++s) block.meet(s, nullptr, s + 1 < segments.end);
    }
  };
  if (blocks == 1) return machine.pool.forRanges(pairs, costOf(heads, rows, lengthOf(keys)), work);
  machine.pool.forEach(pairs * blocks, [&](int64_t i, Workspace& space) { work(i, i + 1, space); });
}

// Whichever thread finishes a key head's last segment merges them all.
void shareSegments(const Machine& machine, const Heads& heads, Range keys) {
  const int64_t pairs = heads.batches * heads.keyHeads, rows = heads.queries * heads.group;
  const int64_t first = segmentsOf(keys).begin, count = lengthOf(segmentsOf(keys)), size = shareSize(heads, rows);
  const Lease lease(machine.scratch, pairs * count * size * 4);
  const auto shareOf = [&](int64_t i) {
    return shareAt(reinterpret_cast<float*>(lease.address) + i * size, heads, rows);
  };
  std::vector<std::atomic<int64_t>> finished(pairs);
  machine.pool.forRanges(pairs * count, costOf(heads, rows, kSegment),
                         [&](int64_t begin, int64_t end, Workspace& space) {
                           Block block(heads, rows, space);
                           for (int64_t pair = begin / count; pair * count < end; ++pair) {
                             const Range own{std::max(begin, pair * count), std::min(end, (pair + 1) * count)};
                             block.open(pair, {0, heads.queries});
                             for (int64_t i = own.begin; i < own.end; ++i) {
                               const Share share = shareOf(i);
                               block.meet(first + i - pair * count, &share, i + 1 < own.end);
                             }
                             if ((finished[pair] += lengthOf(own)) < count) continue;
                             block.startResults();
                             for (int64_t i = pair * count; i < (pair + 1) * count; ++i) block.merge(shareOf(i));
                           }
                         });
}

}  // namespace

void run(const Machine& machine, const Kernel& /*kernel*/, const Attention& family) {
  const Heads heads(machine.simd, family);
  if (family.isGradient()) return runAttentionGradient(machine, heads);
  const Range keys = keysInUse(heads);
  const int threads = machine.pool.threads();
  const bool fewBlocks = heads.queries * heads.group <= kFewRows && heads.batches * heads.keyHeads < 8 * threads;
  if (threads > 1 && fewBlocks && lengthOf(segmentsOf(keys)) > 1) shareSegments(machine, heads, keys);
  else shareBlocks(machine, heads, keys);
}

}  // namespace scoria::cpu
