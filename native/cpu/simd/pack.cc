// Copies an operand of the GEMM into panels of its compute type.
#include "cpu/simd/vector.h"

namespace scoria::cpu::SCORIA_ISA {
namespace {

// Neighbours in the source that are also neighbours in one panel.
struct Run {
  int64_t from;
  int64_t to;
  int64_t length;
};

template <int64_t kLength, class T>
HWY_INLINE void copyFixed(Wide<T>* __restrict to, const T* __restrict from) {
  if constexpr (sizeof(T) >= 4) {
    std::memcpy(to, from, kLength * sizeof(T));
  } else {
    for (int64_t i = 0; i < kLength; ++i) to[i] = widen(from[i]);
  }
}

template <class T>
HWY_INLINE void copyRun(Wide<T>* to, const T* from, int64_t length) {
  if (length == kStripRows) return copyFixed<kStripRows>(to, from);
  int64_t i = 0;
  for (; i + 16 <= length; i += 16) copyFixed<16>(to + i, from + i);
  for (; i + 4 <= length; i += 4) copyFixed<4>(to + i, from + i);
  for (; i < length; ++i) to[i] = widen(from[i]);
}

// For a source that is dense across the panels: reads it row by row.
template <class T>
void packRuns(const Packing& p) {
  constexpr int64_t kAhead = 8;
  std::array<Run, 32> runs;
  for (int64_t j = 0; j < p.count;) {
    size_t count = 0;
    for (; count < runs.size() && j < p.count; ++count) {
      Run& run = runs[count] = {p.across[j], j / p.width * p.panelPitch + j % p.width, 1};
      const int64_t end = std::min(p.count, j - j % p.width + p.width);
      for (++j; j < end && p.across[j] == run.from + run.length; ++j) ++run.length;
    }
    for (int64_t k = 0; k < p.depth; ++k) {
      const T* from = static_cast<const T*>(p.source) + p.along[k];
      const T* later = static_cast<const T*>(p.source) + p.along[std::min(k + kAhead, p.depth - 1)];
      Wide<T>* to = static_cast<Wide<T>*>(p.panels) + k * p.width;
      for (size_t i = 0; i < count; ++i) {
        __builtin_prefetch(later + runs[i].from);
        copyRun(to + runs[i].to, from + runs[i].from, runs[i].length);
      }
    }
  }
}

using Quad = hn::FixedTag<uint32_t, 4>;

template <class T>
HWY_INLINE auto loadQuad(const T* from) {
  std::array<Wide<T>, 4> wide;
  copyFixed<4>(wide.data(), from);
  return hn::LoadU(Quad(), reinterpret_cast<const uint32_t*>(wide.data()));
}

template <class T>
HWY_INLINE void transposeQuads(void* to, int64_t width, const T* from, const int64_t* across) {
  const Quad d;
  const auto a = loadQuad(from + across[0]);
  const auto b = loadQuad(from + across[1]);
  const auto c = loadQuad(from + across[2]);
  const auto e = loadQuad(from + across[3]);
  const auto low = hn::InterleaveLower(d, a, c);
  const auto lowOdd = hn::InterleaveLower(d, b, e);
  const auto high = hn::InterleaveUpper(d, a, c);
  const auto highOdd = hn::InterleaveUpper(d, b, e);
  auto* out = static_cast<uint32_t*>(to);
  hn::StoreU(hn::InterleaveLower(d, low, lowOdd), d, out);
  hn::StoreU(hn::InterleaveUpper(d, low, lowOdd), d, out + width);
  hn::StoreU(hn::InterleaveLower(d, high, highOdd), d, out + 2 * width);
  hn::StoreU(hn::InterleaveUpper(d, high, highOdd), d, out + 3 * width);
}

// For any other source: transposes 4 by 4 wherever four depths are neighbours.
template <class T>
void packColumns(const Packing& packing) {
  const auto [data, across, count, along, depth, panels, width, panelPitch] = packing;
  const auto* source = static_cast<const T*>(data);
  for (int64_t first = 0, cols = 0; first < count; first += cols) {
    cols = std::min({count - first, width - first % width, int64_t{8}});
    Wide<T>* panel = static_cast<Wide<T>*>(panels) + first / width * panelPitch + first % width;
    const int64_t* offsets = across + first;
    for (int64_t k = 0; k < depth;) {
      const int64_t at = along[k];
      if constexpr (sizeof(T) <= 4) {
        if (cols >= 4 && k + 4 <= depth && along[k + 1] == at + 1 && along[k + 2] == at + 2 && along[k + 3] == at + 3) {
          transposeQuads(panel + k * width, width, source + at, offsets);
          if (cols > 4) transposeQuads(panel + k * width + cols - 4, width, source + at, offsets + cols - 4);
          k += 4;
          continue;
        }
      }
      for (int64_t j = 0; j < cols; ++j) panel[k * width + j] = widen(source[at + offsets[j]]);
      ++k;
    }
  }
}

template <class T>
void pack(const Packing& p) {
  // The lanes past the last column are multiplied too, and stale bits there could be slow subnormals.
  if (p.count % p.width != 0 && p.width > kStripRows) {
    std::fill_n(static_cast<Wide<T>*>(p.panels) + p.count / p.width * p.panelPitch, p.depth * p.width, Wide<T>{});
  }
  const auto neighbours = [](const int64_t* offsets, int64_t count) {
    int64_t found = 0;
    for (int64_t i = 1; i < std::min<int64_t>(count, 16); ++i) found += static_cast<int64_t>(offsets[i] == offsets[i - 1] + 1);
    return found;
  };
  if (neighbours(p.across, p.count) > neighbours(p.along, p.depth) - 4) packRuns<T>(p);
  else packColumns<T>(p);
}

}  // namespace

void (*packFor(DType dtype))(const Packing&) {
  return visitDType(dtype, []<class T>(T) -> void (*)(const Packing&) {
    if constexpr (sizeof(T) == 4) return pack<uint32_t>;
    else if constexpr (sizeof(T) == 8) return pack<uint64_t>;
    else return pack<T>;
  });
}

}  // namespace scoria::cpu::SCORIA_ISA
