// A block of queries, with all the heads that share a key head, meets the keys one segment at a time. Threads share the
// blocks, or if those are few, as in decoding, the segments. Either way the bits are the same.
#include <atomic>

#include "cpu/attention_block.h"

namespace scoria::cpu {
namespace {

constexpr int64_t kFewRows = 2 * kMostAttending;

Range segmentsOf(Range keys) { return {keys.begin / kSegment, ceilDiv(keys.end, kSegment)}; }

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

// Deals out items in runs, which get shorter as the items run out. A thread knows its next item while it works on one,
// and so what to fetch.
class Dealer {
 public:
  Dealer(int64_t count, int64_t threads, int64_t longestRun)
      : count_(count), threads_(threads), longestRun_(longestRun) {}

  // The item after those taken from `run`, or a negative number.
  int64_t next(Range& run) {
    if (run.begin >= run.end) {
      const int64_t length = std::clamp<int64_t>((count_ - dealt_) / (2 * threads_), 1, longestRun_);
      const int64_t begin = dealt_.fetch_add(length);
      run = {begin, std::min(begin + length, count_)};
    }
    return run.begin < run.end ? run.begin++ : -1;
  }

  bool hasPlenty() const { return threads_ == 1 || count_ - dealt_ >= threads_; }

 private:
  const int64_t count_;
  const int64_t threads_;
  const int64_t longestRun_;
  std::atomic<int64_t> dealt_ = 0;
};

// Each thread needs a few microseconds of work. Reading a key costs about as much as four rows do.
int64_t threadsFor(const Machine& machine, const Heads& heads, Range keys) {
  constexpr double kLeastProducts = 1 << 17;
  const double products = static_cast<double>(heads.batches * heads.keyHeads * (heads.queries * heads.group + 4)) *
                          static_cast<double>(lengthOf(keys) * (heads.width + heads.valueWidth));
  return static_cast<int64_t>(std::clamp<double>(products / kLeastProducts, 1, machine.pool.threads()));
}

void shareBlocks(const Machine& machine, const Heads& heads, Range keys, int64_t threads) {
  const int64_t pairs = heads.batches * heads.keyHeads;
  const int64_t wanted = threads == 1 ? 1 : ceilDiv(4 * threads, pairs);
  const int64_t rows = heads.queries * heads.group;
  const int64_t cuts = std::max(ceilDiv(rows, kMostBlockRows), std::min(wanted, rows / kFewRows));
  const int64_t even = ceilDiv(heads.queries, cuts);
  const int64_t span = std::min(even > kStripRows ? roundUp(even, kStripRows) : even, heads.queries);
  const int64_t blocks = ceilDiv(heads.queries, span);
  // The last queries see the most keys, and so go first.
  const auto startOf = [&](int64_t i) {
    if (i < 0) return Stop{};
    const int64_t first = (blocks - 1 - i / pairs) * span;
    const Range queries{first, std::min(first + span, heads.queries)};
    const int64_t key = std::min(std::max(heads.reachOf(queries).begin, keys.begin), heads.keys - 1);
    return Stop{i % pairs, key / kSegment, queries};
  };
  Dealer dealer(pairs * blocks, threads, blocks == 1 ? pairs : 1);
  machine.pool.forEach(std::min(threads, pairs * blocks), [&](int64_t, Workspace& space) {
    QueryBlock block(heads, span * heads.group, space);
    Range run;
    for (Stop stop = startOf(dealer.next(run)); stop.pair >= 0;) {
      block.open(stop.pair, stop.queries);
      block.startResults();
      const int64_t end = std::min(heads.reachOf(stop.queries).end, keys.end);
      int64_t segment = stop.segment;
      for (; (segment + 1) * kSegment < end; ++segment) block.meet(segment, nullptr, {stop.pair, segment + 1});
      // Work that is taken early cannot go to a thread that runs out.
      const bool early = run.begin < run.end || dealer.hasPlenty();
      stop = early ? startOf(dealer.next(run)) : Stop{};
      block.meet(segment, nullptr, stop);
      block.finishResults();
      if (!early) stop = startOf(dealer.next(run));
    }
  });
}

// Whichever thread finishes a key head's last segment merges them all.
void shareSegments(const Machine& machine, const Heads& heads, Range keys, int64_t threads) {
  const int64_t pairs = heads.batches * heads.keyHeads, rows = heads.queries * heads.group;
  const int64_t first = segmentsOf(keys).begin, count = lengthOf(segmentsOf(keys)),
                size = QueryBlock::shareSize(heads, rows);
  const Lease lease(machine.scratch, pairs * count * size * 4);
  const auto shareOf = [&](int64_t i) {
    return QueryBlock::shareAt(reinterpret_cast<float*>(lease.address) + i * size, heads, rows);
  };
  std::vector<std::atomic<int64_t>> finished(pairs);
  Dealer dealer(pairs * count, threads, count);
  machine.pool.forEach(threads, [&](int64_t, Workspace& space) {
    QueryBlock block(heads, rows, space);
    Range run;
    for (int64_t i = dealer.next(run); i >= 0;) {
      const int64_t pair = i / count;
      block.open(pair, {0, heads.queries});
      int64_t met = 0;
      for (; i >= 0 && i / count == pair; ++met) {
        const Share share = shareOf(i);
        const int64_t segment = first + i % count;
        i = dealer.next(run);
        block.meet(segment, &share, i >= 0 ? Stop{i / count, first + i % count} : Stop{});
      }
      if (finished[pair].fetch_add(met) + met < count) continue;
      block.startResults();
      for (int64_t j = pair * count; j < (pair + 1) * count; ++j) block.merge(shareOf(j));
    }
  });
}

}  // namespace

void run(const Machine& machine, const Kernel& /*kernel*/, const Attention& family) {
  const Heads heads(machine.simd, family);
  if (family.isGradient()) return runAttentionGradient(machine, heads);
  if (attendTextsApart(machine, heads)) return;
  const Range keys = keysInUse(heads);
  const int64_t threads = threadsFor(machine, heads, keys);
  const bool fewBlocks = heads.queries * heads.group <= kFewRows && heads.batches * heads.keyHeads < 8 * threads;
  if (threads > 1 && fewBlocks && lengthOf(segmentsOf(keys)) > 1) shareSegments(machine, heads, keys, threads);
  else shareBlocks(machine, heads, keys, threads);
}

}  // namespace scoria::cpu
