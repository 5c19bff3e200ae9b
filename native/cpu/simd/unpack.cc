// The kernels that read blocks.
#include "cpu/simd/block_formats.h"

namespace scoria::cpu::SCORIA_ISA {
namespace {

template <Format kFormat>
void unpackPanel(std::byte* panel, const BlockRows& rows) {
  using Unpacked = typename BlockOf<kFormat>::Unpacked;
  auto* next = reinterpret_cast<Unpacked*>(panel);
  Lanes lanes(rows);
  for (int64_t block = rows.blocks; block > 0; --block, lanes.advance(blockOf(kFormat).bytes)) {
    BlockOf<kFormat>::unpack(lanes, [&](const Unpacked& piece) SCORIA_INLINED {
      unroll<kSteps>([&](auto i) SCORIA_INLINED { next->codes[i] = piece.codes[i]; });
      unroll<sizeof piece.factors / sizeof(V)>([&](auto i) SCORIA_INLINED { next->factors[i] = piece.factors[i]; });
      ++next;
    });
  }
}

template <Format kFormat>
HWY_INLINE V addPiece(V sum, const typename BlockOf<kFormat>::Unpacked& piece, const Rounded& x) {
  static constexpr Coding kCoding = BlockOf<kFormat>::kCoding;
  static constexpr int kGroupSteps = kCoding.group / 4;
  // One long chain of dot products would fill the processor's queues with waiting work. AVX2's chain is only additions.
  static constexpr bool kSplits = kLanes != 8 && kGroupSteps == 8;
  unroll<kPiece / kCoding.group>([&](auto group) SCORIA_INLINED {
    ByteSum<kCoding.bits, kGroupSteps> total, other;
    total.start(kCoding.affine ? 0 : x.terms[group]);
    other.start(0);
    unroll<kGroupSteps>([&](auto i) SCORIA_INLINED {
      const int step = group * kGroupSteps + i;
      (kSplits && i % 2 == 1 ? other : total).template add<i>(piece.codes[step], codesOf(x, step));
    });
    sum = addGroup(sum, kSplits ? total.total() + other.total() : total.total(), piece, x, group);
  });
  return sum;
}

template <Format kFormat, class Take>
HWY_INLINE void forPiecesInPlace(const BlockRows& rows, const std::byte* ahead, const Take& take) {
  static constexpr int64_t kBytesPerPiece = kLanes * blockOf(kFormat).bytes * kPiece / blockOf(kFormat).length;
  WeightStream stream(ahead);
  Lanes lanes(rows);
  for (int64_t block = rows.blocks; block > 0; --block, lanes.advance(blockOf(kFormat).bytes)) {
    BlockOf<kFormat>::unpack(lanes, [&](const auto& piece) SCORIA_INLINED {
      stream.fetch<kBytesPerPiece>();
      take(piece);
    });
  }
}

template <Format kFormat>
void dotInPlace(float* sums, const BlockRows& rows, const std::byte* rounded, const std::byte* ahead) {
  const auto* x = reinterpret_cast<const Rounded*>(rounded);
  V sum = hn::Zero(kF);
  forPiecesInPlace<kFormat>(rows, ahead,
                            [&](const auto& piece) SCORIA_INLINED { sum = addPiece<kFormat>(sum, piece, *x++); });
  store(sums, sum);
}

// The piece stays in registers and the sums in the first-level cache, so one loop serves any number of rows.
template <Format kFormat>
void dotsInPlace(const RoundedStrip& strip, const BlockRows& rows, const std::byte* ahead) {
  const int64_t count = strip.rowCount;
  std::array<V, kMostRoundedRows> sums;
  for (int64_t row = 0; row < count; ++row) sums[row] = hn::Zero(kF);
  int64_t at = 0;
  forPiecesInPlace<kFormat>(rows, ahead, [&](const auto& piece) SCORIA_INLINED {
    int64_t row = 0;
    do {
      sums[row] = addPiece<kFormat>(sums[row], piece, *reinterpret_cast<const Rounded*>(strip.rows[row] + at));
    } while (++row < count);
    at += sizeof(Rounded);
  });
  for (int64_t row = 0; row < count; ++row) store(strip.sums + row * strip.sumStride, sums[row]);
}

template <int kGroup, bool kAffine, int kOffset>
void expandPanel(float* out, const std::byte* panel, int64_t pieces, int64_t rows) {
  constexpr int kGroups = Piece<kGroup, kAffine>::kGroups;
  struct Stored {
    std::array<std::array<uint32_t, kLanes>, kSteps> codes;
    std::array<std::array<float, kLanes>, (kAffine ? 2 : 1) * kGroups> factors;
  };
  const auto* stored = reinterpret_cast<const Stored*>(panel);
  for (int64_t p = 0; p < pieces; ++p, ++stored) {
    // All rows are gathered first, so that the stores have landed by the time they are read.
    std::array<std::array<uint32_t, kSteps>, kLanes> lines;
    for (int row = 0; row < kLanes; ++row) {
      for (int i = 0; i < kSteps; ++i) lines[row][i] = stored->codes[i][row];
    }
    for (int64_t row = 0; row < rows; ++row) {
      for (int k = 0; k < kPiece; k += kLanes) {
        using Code = std::conditional_t<kOffset == 128, uint8_t, int8_t>;
        const auto codes = hn::LoadU(hn::Rebind<Code, Ints>(), reinterpret_cast<const Code*>(lines[row].data()) + k);
        V weights =
            hn::ConvertTo(kF, hn::PromoteTo(kI, codes) - splatInt(kOffset)) * splat(stored->factors[k / kGroup][row]);
        if constexpr (kAffine) weights = weights + splat(stored->factors[kGroups + k / kGroup][row]);
        store(out + (row * pieces + p) * kPiece + k, weights);
      }
    }
  }
}

template <Format kFormat>
QuantizedKernels kernelsOf() {
  if constexpr (kFormat == Format::BF16) {
    return {};
  } else {
    constexpr Coding kCoding = BlockOf<kFormat>::kCoding;
    QuantizedKernels kernels{kCoding, kLanes, sizeof(typename BlockOf<kFormat>::Unpacked), unpackPanel<kFormat>,
                             expandPanel<kCoding.group, kCoding.affine, kCoding.offset>};
    if constexpr (kHasByteDots) {
      kernels.roundedBytes = sizeof(Rounded);
      kernels.round = roundRow;
      kernels.dot = dotInPlace<kFormat>;
      kernels.dots = dotsInPlace<kFormat>;
      kernels.strips = kernels.tallStrips = stripsFor(kCoding);
    }
    return kernels;
  }
}

QuantizedKernels vectorKernelsFor(Format format) {
  switch (format) {
#define X(name, number, length, bytes) \
  case Format::name: return kernelsOf<Format::name>();
    SCORIA_FORMATS(X)
#undef X
    default: return {};
  }
}

}  // namespace

QuantizedKernels quantizedFor(Format format, bool tiles) {
  if (format == Format::Dense) return brainDots();
  QuantizedKernels kernels = format == Format::BF16 ? brainStrips(tiles) : vectorKernelsFor(format);
#ifdef __AVX512F__
  if (tiles) useTiles(kernels, format);
#endif
  return kernels;
}

}  // namespace scoria::cpu::SCORIA_ISA
