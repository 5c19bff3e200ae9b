#pragma once

#include "cpu/kernels.h"
#include "cpu/simd/paged_attention.h"

namespace scoria::cpu {

// Some neighbouring rows of one text, at one key head.
struct PagedQueries {
  const int32_t* pages;  // the text's
  int64_t row;           // the first, among the kernel's
  Range positions;
  int64_t head;
};

// What the threads of a PagedAttention kernel share.
struct PagedHeads {
  PagedHeads(const Simd& table, const PagedAttention& attention);

  // The keys that any of the queries sees.
  Range reachOf(Range positions) const {
    return {family.window == 0 ? 0 : std::max<int64_t>(positions.begin + 1 - family.window, 0), positions.end};
  }
  std::byte* pageOf(const Operand& store, const PagedQueries& queries, int64_t position) const {
    const Dims& strides = store.layout.strides;
    return dataOf(store) + (queries.pages[position / kPageTokens] * strides[0] + queries.head * strides[1]) * size;
  }
  // Writes the keys and values of those of the queries' positions that lie in the range.
  void store(const PagedQueries& queries, Range positions) const;
  // The floats of a Share of that many rows, and one laid out in them.
  int64_t shareSize(int64_t rows) const { return 2 * roundUp(rows, kRowPadding) + rows * valuePitch; }
  Share shareAt(float* floats, int64_t rows) const {
    return {{floats, floats + roundUp(rows, kRowPadding)}, floats + 2 * roundUp(rows, kRowPadding), valuePitch};
  }

  const Simd& simd;
  const PagedAttention& family;
  const Transfer transfer;
  const int64_t size;  // of a stored element
  const int64_t keyHeads;
  const int64_t group;  // of query heads that share a key head
  const int64_t width;
  const int64_t valueWidth;
  const int64_t pitch;
  const int64_t valuePitch;
};

// One thread's work on some queries. The heads that share a key head take turns in its rows.
class PagedBlock {
 public:
  PagedBlock(const PagedHeads& heads, int64_t mostRows, Workspace& space);

  void open(const PagedQueries& queries);
  // Leaves the segment's share in `kept`, or without that merges it.
  void meet(int64_t segment, const Share* kept, const std::byte* nextKeys);
  void merge(const Share& share);

 private:
  void widenPages(PagedMeeting& meeting, Range pages);

  const PagedHeads& heads_;
  float* const scaled_;
  Sight* const sights_;
  float** const results_;
  const Tally tally_;
  float* const scores_;
  const Share share_;
  float* const widened_;

  PagedQueries queries_{};
  int64_t rows_ = 0;
  bool unset_ = true;  // nothing has been written to the results
};

}  // namespace scoria::cpu
