// The inner loops of attention over pages. They sum as those of attention.h do, and a page's keys are a panel already.
#pragma once

#include "cpu/simd/attention.h"

namespace scoria::cpu {

inline constexpr int64_t kPageTokens = PagedAttention::kPageTokens;
inline constexpr int64_t kSegmentPages = kSegment / kPageTokens;

// One head's pages in one segment. Those that no row sees are unset.
struct Pages {
  std::array<const std::byte*, kSegmentPages> at;
  DType dtype;
  int64_t width;  // of values, whole vectors
};

// Up to kMostAttending rows and one segment, from whose start keys are counted. Each row's keys are one range.
struct PagedMeeting {
  const float* queries;  // scaled, and padded
  const Sight* sights;
  int64_t rows;
  float softCap;
  Pages keys;
  Pages values;
  bool streams;               // the pages come from memory
  const std::byte* nextKeys;  // a page to fetch at the end, or null
  float* scores;              // room for kScorePitch in each row
};

}  // namespace scoria::cpu
