// Rounds a factor to BF16 and lays it out in pairs of depths, whichever way it is dense.
#include "cpu/simd/brain_loops.h"
#include "cpu/simd/brain_pairs.h"

#ifdef __AVX512F__
namespace scoria::cpu::SCORIA_ISA {
namespace {

using WordSquare = std::array<Words, kLanes>;

// A bit for each of the first n of 32 elements.
HWY_INLINE uint32_t firstOf32(int64_t n) { return _bzhi_u32(~0U, static_cast<uint32_t>(std::min(n, kPiece))); }

HWY_INLINE __m512 loadMasked(const float* from, __mmask16 mask) { return _mm512_maskz_loadu_ps(mask, from); }
HWY_INLINE __m512 loadMasked(const Half* from, __mmask16 mask) {
  return _mm512_cvtph_ps(_mm256_maskz_loadu_epi16(mask, from));
}

// Two runs of 16 elements as BF16, one after the other.
template <class T>
HWY_INLINE __m512i joinRuns(const T* low, __mmask16 lowMask, const T* high, __mmask16 highMask) {
  if constexpr (std::is_same_v<T, Brain>) {
    return _mm512_inserti64x4(_mm512_castsi256_si512(_mm256_maskz_loadu_epi16(lowMask, low)),
                              _mm256_maskz_loadu_epi16(highMask, high), 1);
  } else {
    return roundBoth(loadMasked(low, lowMask), loadMasked(high, highMask));
  }
}

// One piece of a row.
template <class T>
HWY_INLINE Words loadPiece(const T* from, uint32_t mask) {
  if constexpr (std::is_same_v<T, Brain>) return {_mm512_maskz_loadu_epi16(mask, from)};
  else return {joinRuns(from, static_cast<__mmask16>(mask), from + kLanes, static_cast<__mmask16>(mask >> kLanes))};
}

// One word of each of 16 rows, from the lines of two depths.
template <class T>
HWY_INLINE Words loadPairs(const T* even, const T* odd, __mmask16 mask, bool hasOdd) {
  const __m512i order = _mm512_add_epi32(_mm512_mullo_epi32(hn::Iota(kI, 0).raw, _mm512_set1_epi32(0x10001)),
                                         _mm512_set1_epi32(kLanes << 16));
  return {_mm512_permutexvar_epi16(order, joinRuns(even, mask, odd, hasOdd ? mask : 0))};
}

HWY_INLINE void transposeWordSquare(WordSquare& x) {
  WordSquare y;
  unroll<8>([&](auto i) SCORIA_INLINED {
    y[2 * i].raw = _mm512_unpacklo_epi32(x[2 * i].raw, x[2 * i + 1].raw);
    y[2 * i + 1].raw = _mm512_unpackhi_epi32(x[2 * i].raw, x[2 * i + 1].raw);
  });
  unroll<8>([&](auto i) SCORIA_INLINED {
    constexpr int kFrom = i / 2 * 4 + i % 2;
    x[2 * i].raw = _mm512_unpacklo_epi64(y[kFrom].raw, y[kFrom + 2].raw);
    x[2 * i + 1].raw = _mm512_unpackhi_epi64(y[kFrom].raw, y[kFrom + 2].raw);
  });
  unroll<8>([&](auto i) SCORIA_INLINED {
    constexpr int kAt = i / 4 * 8 + i % 4;
    y[kAt].raw = _mm512_shuffle_i32x4(x[kAt].raw, x[kAt + 4].raw, 0x88);
    y[kAt + 4].raw = _mm512_shuffle_i32x4(x[kAt].raw, x[kAt + 4].raw, 0xdd);
  });
  unroll<8>([&](auto i) SCORIA_INLINED {
    x[i].raw = _mm512_shuffle_i32x4(y[i].raw, y[i + 8].raw, 0x88);
    x[i + 8].raw = _mm512_shuffle_i32x4(y[i].raw, y[i + 8].raw, 0xdd);
  });
}

template <class T>
class BrainPacker {
 public:
  explicit BrainPacker(const BrainPacking& packing)
      : p_(packing), data_(static_cast<const T*>(packing.data)), pieces_(ceilDiv(packing.depth, kPiece)) {}

  void copyStrips() const {
    for (int64_t row = 0; row < p_.rows; ++row) {
      uint32_t* to = stripRow(row);
      const bool present = p_.lines[row] != kNoLine;
      const T* from = data_ + (present ? p_.lines[row] : 0);
      for (int64_t k = 0; k < p_.depth; k += kPiece, to += p_.group * kPieceWords)
        hn::Store(loadPiece(from + k, present ? firstOf32(p_.depth - k) : 0), kW, to);
    }
  }

  void transposeStrips() const {
    for (int64_t row = 0; row < p_.rows; row += kLanes) {
      std::array<uint32_t*, kLanes> to;
      for (int64_t i = 0; i < kLanes; ++i) to[i] = stripRow(row + i);
      const auto mask = static_cast<__mmask16>(firstOf32(p_.rows - row));
      for (int64_t piece = 0; piece < pieces_; ++piece) {
        WordSquare square;
        const int64_t first = piece * kPiece;
        if (first + kPiece <= p_.depth) {
          unroll<kLanes>([&](auto i) SCORIA_INLINED {
            square[i] = loadPairs(line(first + 2 * i) + row, line(first + 2 * i + 1) + row, mask, true);
          });
        } else {
          unroll<kLanes>([&](auto i) SCORIA_INLINED { square[i] = pairsAt(first + 2 * i, row, mask); });
        }
        transposeWordSquare(square);
        unroll<kLanes>([&](auto i)
                           SCORIA_INLINED { hn::Store(square[i], kW, to[i] + piece * p_.group * kPieceWords); });
      }
    }
  }

  void interleavePanels() const {
    constexpr int64_t kDepthsAhead = 8;
    for (int64_t k = 0; k < pieces_ * kPiece; k += 2) {
      const bool whole = k + 1 < p_.depth;
      const int64_t later = std::min(k + kDepthsAhead, p_.depth - 2);
      const T *even = line(whole ? k : 0), *odd = line(whole ? k + 1 : 0);
      const T *laterEven = line(whole ? later : 0), *laterOdd = line(whole ? later + 1 : 0);
      for (int64_t first = 0; first < p_.rows; first += p_.group) {
        const int64_t width = panelWidth(first);
        uint32_t* to = panelAt(first) + k / 2 * width;
        for (int64_t row = first; row < first + width; row += kLanes, to += kLanes) {
          const auto mask = static_cast<__mmask16>(firstOf32(p_.rows - row));
          prefetch(laterEven + row);
          prefetch(laterOdd + row);
          hn::Store(whole ? loadPairs(even + row, odd + row, mask, true) : pairsAt(k, row, mask), kW, to);
        }
      }
    }
  }

  void transposePanels() const {
    for (int64_t row = 0; row < p_.rows; row += kLanes) {
      const int64_t first = row - row % p_.group, width = panelWidth(first);
      uint32_t* to = panelAt(first) + row - first;
      // Rows past the last repeat it. Their sums are never stored.
      std::array<const T*, 2 * kLanes> from;
      for (int64_t i = 0; i < 2 * kLanes; ++i) from[i] = line(std::min(row + i, p_.rows - 1));
      for (int64_t k = 0; k < p_.depth; k += kPiece, to += kPieceWords * width) {
        const uint32_t mask = firstOf32(p_.depth - k);
        WordSquare square;
        unroll<kLanes>([&](auto i) SCORIA_INLINED {
          square[i] = loadPiece(from[i] + k, mask);
          prefetch(from[kLanes + i] + k);
          if (sizeof(T) == sizeof(float)) prefetch(from[kLanes + i] + k + kLanes);
        });
        transposeWordSquare(square);
        unroll<kLanes>([&](auto i) SCORIA_INLINED { hn::Store(square[i], kW, to + i * width); });
      }
    }
  }

 private:
  const T* line(int64_t index) const { return data_ + p_.lines[index]; }

  // For depths that may lie past the last.
  HWY_INLINE Words pairsAt(int64_t k, int64_t row, __mmask16 mask) const {
    if (k >= p_.depth) return hn::Zero(kW);
    const bool hasOdd = k + 1 < p_.depth;
    return loadPairs(line(k) + row, line(hasOdd ? k + 1 : k) + row, mask, hasOdd);
  }

  uint32_t* stripRow(int64_t row) const {
    const int64_t within = row % p_.group;
    return p_.out + ((row - within) * p_.pieces + p_.firstPiece * p_.group + within) * kPieceWords;
  }
  int64_t panelWidth(int64_t first) const { return std::min(p_.group, roundUp(p_.rows - first, kLanes)); }
  uint32_t* panelAt(int64_t first) const {
    return p_.out + (first * p_.pieces + p_.firstPiece * panelWidth(first)) * kPieceWords;
  }

  const BrainPacking p_;
  const T* const data_;
  const int64_t pieces_;
};

template <class F>
void withBrainPacker(const BrainPacking& packing, const F& f) {
  if (packing.dtype == DType::BF16) f(BrainPacker<Brain>(packing));
  else if (packing.dtype == DType::F16) f(BrainPacker<Half>(packing));
  else f(BrainPacker<float>(packing));
}

}  // namespace

void narrowToBrains(const BrainStrip& strip, Range cols) {
  for (int64_t col = cols.begin; col < cols.end; col += kPiece) {
    const uint32_t mask = firstOf32(cols.end - col);
    const float* from = strip.sums + col;
    Brain* to = strip.narrowed + col;
    for (int64_t row = 0; row < strip.rows; ++row, from += strip.sumStride, to += strip.narrowedStride)
      _mm512_mask_storeu_epi16(to, mask, loadPiece(from, mask).raw);
  }
}

void packBrainStrips(const BrainPacking& packing) {
  withBrainPacker(packing, [&](const auto& packer) {
    if (packing.alongDepth) packer.copyStrips();
    else packer.transposeStrips();
  });
}

void packBrainPanels(const BrainPacking& packing) {
  withBrainPacker(packing, [&](const auto& packer) {
    if (packing.alongDepth) packer.transposePanels();
    else packer.interleavePanels();
  });
}

}  // namespace scoria::cpu::SCORIA_ISA
#endif
