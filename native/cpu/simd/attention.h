// Attention's inner loops. A row is one head of one query.
//
// Keys are taken in segments that start at multiples of kSegment. Each gives a row a softmax and a sum of its own, and
// these are merged in order. Every sum within a segment runs in the same order, and a hidden key adds an exact zero. So
// a row's bits do not depend on the rows beside it, on the threads, or on the hidden keys after its last visible one.
#pragma once

#include <cmath>

#include "cpu/simd/simd.h"

namespace scoria::cpu {

inline constexpr int64_t kSegment = 256;
// Rows of floats are padded to whole vectors of any instruction set.
inline constexpr int64_t kRowPadding = 16;
inline constexpr int64_t kScorePitch = kSegment + kRowPadding;
// Rows that meet a segment together.
inline constexpr int64_t kMostAttending = 4 * kStripRows;
// The weight of a segment's highest logit. So its weights add up to at most 1, and their sum of values cannot overflow.
inline constexpr float kPeakWeight = 1.0F / kSegment;

// Dense rows of F32, F16 or BF16.
struct HeadRows {
  const std::byte* data;
  DType dtype;
  int64_t stride;
  int64_t count;
  int64_t width;

  bool isDense() const { return stride == width; }
  HeadRows within(Range rows) const { return {from(rows.begin).data, dtype, stride, rows.end - rows.begin, width}; }
  HeadRows from(int64_t row) const { return {data + row * stride * sizeOf(dtype), dtype, stride, count - row, width}; }
};

// The keys that a row sees: those of the range that neither the mask nor the bias hides.
struct Sight {
  Range keys;
  const uint8_t* mask;  // null if it hides none of the range
  const float* bias;    // or null

  bool hasHoles() const { return mask != nullptr || bias != nullptr; }
  bool isJust(Range all) const { return keys.begin == all.begin && keys.end == all.end && !hasHoles(); }
};

struct Scoring {
  float softCap;
  int64_t maskStride;
  int64_t biasStride;

  bool sees(const Sight& sight, int64_t key) const {
    return key >= sight.keys.begin && key < sight.keys.end &&
           (sight.mask == nullptr || sight.mask[key * maskStride] != 0) &&
           (sight.bias == nullptr || sight.bias[key * biasStride] != -INFINITY);
  }
};

// The least range that holds both, of which either may be empty.
inline Range hull(Range a, Range b) {
  if (a.begin >= a.end) return b;
  return b.begin >= b.end ? a : Range{std::min(a.begin, b.begin), std::max(a.end, b.end)};
}

inline Range overlap(Range a, Range b) { return {std::max(a.begin, b.begin), std::min(a.end, b.end)}; }

// Softmaxes of some rows over some keys: each one's highest logit, and the total of its weights, which are relative to
// that.
struct Tally {
  float* peaks;
  float* totals;

  Tally from(int64_t row) const { return {peaks + row, totals + row}; }
};

// What one segment gives its rows. A row that sees none of it may have a peak of -Inf, and then its sum is unset.
struct Share {
  Tally tally;
  float* sums;  // of the weighted values
  int64_t pitch;

  Share from(int64_t row) const { return {tally.from(row), sums + row * pitch, pitch}; }
};

// A little memory to prefetch. Each may be empty.
struct Upcoming {
  HeadRows queries;
  HeadRows keys;
  HeadRows values;
};

// Up to kMostAttending rows and one segment, from whose start keys are counted.
struct Meeting {
  const float* queries;  // scaled, and padded
  const Sight* sights;
  int64_t rows;
  Scoring scoring;
  HeadRows keys;
  HeadRows values;    // whose width is whole vectors
  float* panels;      // room for the segment's keys
  bool packed;        // packKeys has filled the panels
  HeadRows nextKeys;  // to fetch meanwhile; may be all zeros
  Upcoming soon;
  float* scores;  // room for kScorePitch in each row
};

// A strip's part in the gradient. The arrays cover `span`, which is whole vectors, and are indexed by key.
struct Pull {
  float* weights;  // on entry, the scores
  float* slopes;   // on entry, the weights' gradient; then that of the scores
  float* spare;    // room for as many
  Range span;
  float scale;
  float sink;
};

struct AttentionLoops {
  // The part of the range from the first byte that is not zero to the last.
  Range (*trim)(const uint8_t* mask, Range range);
  // Copies the rows as floats times the scale, and pads them with zeros.
  void (*widen)(float* to, int64_t pitch, const HeadRows& rows, float scale);
  void (*packKeys)(float* panels, const HeadRows& keys, Range range);
  void (*attend)(const Meeting& meeting, const Share& share);
  // Takes the share into the tally, and into the rows' results, which are weighted means at every step. Those that
  // are still unset count as zero.
  void (*merge)(const Tally& tally, float* const* results, const Share& share, int64_t rows, int64_t width, bool unset);
  // For up to kStripRows rows, `pitch` apart.
  void (*pull)(const Pull& pull, int64_t pitch, const Sight* sights, int64_t rows, const Scoring& scoring);
  bool (*allFinite)(const float* x, int64_t pitch, int64_t rows, int64_t width);
};

}  // namespace scoria::cpu
