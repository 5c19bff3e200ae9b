// Shares attention over pages among threads: by blocks of queries, or if those are few, by segments of keys.
#include <atomic>

#include "cpu/paged_block.h"

namespace scoria::cpu {
namespace {

constexpr int64_t kMostBlockRows = 64 * kStripRows;

struct Work {
  std::vector<PagedQueries> blocks;
  int64_t mostRows = 0;
  int64_t products = 0;
  bool cut = false;  // some text's rows are in several blocks
};

Range segmentsOf(const PagedHeads& heads, const PagedQueries& block) {
  const Range keys = heads.reachOf(block.positions);
  return {keys.begin / kSegment, ceilDiv(keys.end, kSegment)};
}

const std::byte* firstKeys(const PagedHeads& heads, const PagedQueries& block, int64_t segment) {
  return heads.pageOf(heads.family.keyPages, block, std::max(segment * kSegment, heads.reachOf(block.positions).begin));
}

void checkSpan(const PagedHeads& heads, const PagedQueries& all, int64_t rowsBefore) {
  const PagedAttention& family = heads.family;
  const int64_t pages = ceilDiv(all.positions.end, kPageTokens);
  bool fits = all.positions.begin >= 0 && all.row >= rowsBefore && pages <= family.table.layout.shape[1] &&
              all.row + lengthOf(all.positions) <= family.queries.layout.shape[0];
  for (int64_t i = heads.reachOf(all.positions).begin / kPageTokens; fits && i < pages; ++i)
    fits = all.pages[i] >= 0 && all.pages[i] < family.keyPages.layout.shape[0];
  require(fits, Status::Argument, "a span or one of its pages is out of range");
}

// Also clears the rows that are in no span.
Work listWork(const PagedHeads& heads, int64_t threads) {
  const PagedAttention& family = heads.family;
  Work work;
  int64_t done = 0;
  const auto clearUpTo = [&](int64_t row) {
    const int64_t stride = family.result.layout.strides[0];
    std::fill_n(dataOf<float>(family.result) + done * stride, (row - done) * stride, 0.0F);
  };
  for (int64_t i = 0; i < family.spans.layout.shape[0]; ++i) {
    const int32_t* span = dataOf<const int32_t>(family.spans) + 3 * i;
    const int64_t count = span[1], rows = count * heads.group;
    if (count <= 0) continue;
    const PagedQueries all{
        dataOf<const int32_t>(family.table) + i * family.table.layout.shape[1], span[0], {span[2] - count, span[2]}, 0};
    checkSpan(heads, all, done);
    clearUpTo(all.row);
    done = all.row + count;
    const int64_t wanted = threads == 1 ? 1 : ceilDiv(4 * threads, heads.keyHeads);
    const int64_t cuts = std::max(ceilDiv(rows, kMostBlockRows), std::min(wanted, rows / (2 * kMostAttending)));
    const int64_t step = cuts > 1 ? roundUp(ceilDiv(count, cuts), kStripRows) : count;
    work.cut |= step < count;
    work.mostRows = std::max(work.mostRows, step * heads.group);
    // Reading a key costs about as much as four rows do.
    work.products += heads.keyHeads * (rows + 4) * (lengthOf(heads.reachOf(all.positions)) + kPageTokens);
    // The last queries see the most keys, and so go first.
    for (int64_t first = (count - 1) / step * step; first >= 0; first -= step) {
      const int64_t begin = all.positions.begin + first;
      for (int64_t head = 0; head < heads.keyHeads; ++head)
        work.blocks.push_back({all.pages, all.row + first, {begin, std::min(begin + step, all.positions.end)}, head});
    }
  }
  clearUpTo(family.queries.layout.shape[0]);
  work.products *= heads.width + heads.valueWidth;
  return work;
}

void shareBlocks(const Machine& machine, const PagedHeads& heads, const Work& work) {
  const int64_t count = std::ssize(work.blocks);
  const auto attend = [&](int64_t begin, int64_t end, Workspace& space) {
    PagedBlock block(heads, work.mostRows, space);
    for (int64_t i = begin; i < end; ++i) {
      const PagedQueries& own = work.blocks[i];
      if (!work.cut) heads.store(own, own.positions);
      block.open(own);
      const Range segments = segmentsOf(heads, own);
      for (int64_t at = segments.begin; at + 1 < segments.end; ++at)
        block.meet(at, nullptr, firstKeys(heads, own, at + 1));
      block.meet(segments.end - 1, nullptr, i + 1 < end ? firstKeys(heads, work.blocks[i + 1], 0) : nullptr);
    }
  };
  if (!work.cut) return machine.pool.forRanges(count, work.products / count / 16, attend);
  // A block reads the keys of those before it.
  machine.pool.forEach(count, [&](int64_t i, Workspace&) { heads.store(work.blocks[i], work.blocks[i].positions); });
  machine.pool.forEach(count, [&](int64_t i, Workspace& space) { attend(i, i + 1, space); });
}

// Whichever thread finishes a block's last segment merges them all.
void shareSegments(const Machine& machine, const PagedHeads& heads, const Work& work) {
  std::vector<int64_t> starts{0};
  for (const PagedQueries& block : work.blocks) starts.push_back(starts.back() + lengthOf(segmentsOf(heads, block)));
  const int64_t count = starts.back(), size = heads.shareSize(work.mostRows);
  const Lease lease(machine.scratch, count * size * 4);
  const auto shareOf = [&](int64_t i) {
    return heads.shareAt(reinterpret_cast<float*>(lease.address) + i * size, work.mostRows);
  };
  std::vector<std::atomic<int64_t>> finished(work.blocks.size());
  machine.pool.forRanges(count, work.products / count / 16, [&](int64_t i, int64_t end, Workspace& space) {
    PagedBlock block(heads, work.mostRows, space);
    for (int64_t b = std::ranges::upper_bound(starts, i) - starts.begin() - 1; i < end; ++b) {
      const PagedQueries& own = work.blocks[b];
      const int64_t last = std::min(end, starts[b + 1]), met = last - i;
      block.open(own);
      for (int64_t segment = segmentsOf(heads, own).begin + i - starts[b]; i < last; ++i, ++segment) {
        const Share share = shareOf(i);
        heads.store(own, {segment * kSegment, (segment + 1) * kSegment});
        block.meet(segment, &share, i + 1 < last ? firstKeys(heads, own, segment + 1) : nullptr);
      }
      if (finished[b].fetch_add(met) + met < starts[b + 1] - starts[b]) continue;
      for (int64_t j = starts[b]; j < starts[b + 1]; ++j) block.merge(shareOf(j));
    }
  });
}

}  // namespace

void run(const Machine& machine, const Kernel& /*kernel*/, const PagedAttention& family) {
  const PagedHeads heads(machine.simd, family);
  const int64_t threads = machine.pool.threads();
  const Work work = listWork(heads, threads);
  if (work.blocks.empty()) return;
  const bool few = threads > 1 && work.mostRows <= 2 * kMostAttending && std::ssize(work.blocks) < 8 * threads;
  const auto isLong = [&](const PagedQueries& block) { return lengthOf(segmentsOf(heads, block)) > 1; };
  if (few && !work.cut && std::ranges::any_of(work.blocks, isLong)) shareSegments(machine, heads, work);
  else shareBlocks(machine, heads, work);
}

}  // namespace scoria::cpu
