// The inner loops of products in BF16. A word holds two neighbouring depths, and a piece is a cache line of words.
#pragma once

#include <limits>

#include "cpu/simd/quantized.h"

namespace scoria::cpu {

inline constexpr int64_t kPieceWords = kPiece / 2;
// A line of zeros.
inline constexpr int64_t kNoLine = std::numeric_limits<int64_t>::min();

// Rounds a block of a factor to BF16, and pads its depth with zeros to whole pieces. It may write up to 15 more rows.
struct BrainPacking {
  const void* data;
  DType dtype;           // F32, F16 or BF16
  bool alongDepth;       // each line is a row, and otherwise a depth
  const int64_t* lines;  // the offset of each, which is dense
  int64_t rows;
  int64_t depth;
  uint32_t* out;
  int64_t group;  // the rows of a strip or a panel
  int64_t pieces;
  int64_t firstPiece = 0;  // where among those pieces this depth begins
};

// Lines of memory that will soon be needed. A list of them ends with a count of zero.
struct UpcomingLines {
  const std::byte* at = nullptr;
  int64_t bytes = 0;
  int64_t stride = 0;
  int64_t count = 0;
};

// Asks for such a list a little at a time, between arithmetic. The addresses need not be valid.
class Fetcher {
 public:
  Fetcher(UpcomingLines* list, bool hurried) : next_(list), hurried_(hurried) {}

  // Two cache lines, or four in a hurry.
  [[gnu::always_inline]] void fetchSome() {
    fetchTwo();
    if (hurried_) fetchTwo();
  }

 private:
  [[gnu::always_inline]] void fetchTwo() {
    if (line_.at >= line_.end) {
      if (next_->count == 0) return;
      line_ = {next_->at, next_->at + next_->bytes};
      next_->at += next_->stride;
      if (--next_->count == 0) ++next_;
    }
    line_.fetch(2);
  }

  UpcomingLines* next_;
  bool hurried_;
  ComingBytes line_;
};

// One strip of the left factor, times all panels of the right.
struct BrainStrip {
  const uint32_t* left;
  const uint32_t* panels;
  int64_t rows;
  int64_t cols;
  int64_t depth;
  float* sums;
  int64_t sumStride;
  bool accumulate;
  Fetcher* ahead;
  // If this is given the results go there, rounded, and what is left in `sums` is unspecified.
  Brain* narrowed;
  int64_t narrowedStride;
};

struct BrainLoops {
  int64_t stripRows;
  int64_t bandRows;  // that are packed together: whole strips, and a multiple of 16
  int64_t panelCols;
  int64_t mostDepth;
  // A strip is [piece][row][word].
  void (*packStrips)(const BrainPacking& packing);
  // A panel is [word][row]. The last has only the multiple of 16 rows that it needs.
  void (*packPanels)(const BrainPacking& packing);
  // A sum's bits depend on its own row and column alone.
  void (*multiply)(const BrainStrip& strip);
};

// Whether the processor has AMX, and this process may use it.
bool usesTiles(const Simd& simd);

#ifdef __x86_64__
// Intel's vectors take longer over a pair than over two widened products.
inline bool prefersPairs() { return __builtin_cpu_supports("avx512bf16") && !__builtin_cpu_is("intel"); }

namespace avx512 {
// These need AVX-512 BF16.
const BrainLoops& brainLoops(bool tiles);
void multiplyOnTiles(const BrainStrip& strip);
void packBrainStrips(const BrainPacking& packing);
void packBrainPanels(const BrainPacking& packing);
// From `sums` to `narrowed`, for those columns.
void narrowToBrains(const BrainStrip& strip, Range cols);
}  // namespace avx512
#endif

}  // namespace scoria::cpu
