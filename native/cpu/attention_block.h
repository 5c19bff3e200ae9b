#pragma once

#include "cpu/attention_heads.h"

namespace scoria::cpu {

// Packing a segment costs about as much as four rows do.
inline constexpr int64_t kMostBlockRows = 64 * kStripRows;

// A segment of one key head. `pair` numbers the batches and their key heads, and is negative for none.
struct Stop {
  int64_t pair = -1;
  int64_t segment = 0;
  Range queries;  // of the block that opens there, if one does
};

// One thread's work on a block of queries. The heads that share a key head take turns in its rows.
class QueryBlock {
 public:
  QueryBlock(const Heads& heads, int64_t mostRows, Workspace& space);

  // The floats of a Share of that many rows, and one laid out in them.
  static int64_t shareSize(const Heads& heads, int64_t rows);
  static Share shareAt(float* floats, const Heads& heads, int64_t rows);

  void open(int64_t pair, Range queries);
  // Leaves the segment's share in `kept`, or without that merges it. Meanwhile it fetches what the next stop needs.
  void meet(int64_t segment, const Share* kept, const Stop& next);

  void startResults();
  void merge(const Share& share);
  void finishResults() const;

 private:
  Range look(Range keys);
  void scaleQueries(int64_t rows);
  HeadRows queryRows(int64_t pair, Range queries, Range rows) const;
  void planFetches(Meeting& meeting, int64_t firstRow, const Stop& next) const;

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

  int64_t pair_ = 0;
  int64_t batch_ = 0;
  int64_t firstHead_ = 0;
  Range queries_;
  int64_t rows_ = 0;
  int64_t scaledQueries_ = 0;
  bool unset_ = true;  // nothing has been written to the results
};

}  // namespace scoria::cpu
