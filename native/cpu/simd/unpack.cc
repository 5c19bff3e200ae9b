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
void dotInPlace(float* sums, const BlockRows& rows, const std::byte* rounded, const std::byte* ahead) {
  using Unpacked = typename BlockOf<kFormat>::Unpacked;
  static constexpr Coding kCoding = BlockOf<kFormat>::kCoding;
  static constexpr int kGroupSteps = kCoding.group / 4;
  static constexpr int64_t kBytesPerPiece = kLanes * blockOf(kFormat).bytes * kPiece / blockOf(kFormat).length;
  const auto* x = reinterpret_cast<const Rounded*>(rounded);
  WeightStream stream(ahead);
  V sum = hn::Zero(kF);
  Lanes lanes(rows);
  for (int64_t block = rows.blocks; block > 0; --block, lanes.advance(blockOf(kFormat).bytes)) {
    BlockOf<kFormat>::unpack(lanes, [&](const Unpacked& piece) SCORIA_INLINED {
      stream.fetch<kBytesPerPiece>();
      unroll<Unpacked::kGroups>([&](auto group) SCORIA_INLINED {
        ByteSum<kCoding.bits, kGroupSteps> total;
        total.start(kCoding.affine ? 0 : x->terms[group]);
        unroll<kGroupSteps>([&](auto i) SCORIA_INLINED {
          const int step = group * kGroupSteps + i;
          total.template add<i>(piece.codes[step], codesOf(*x, step));
        });
        sum = addGroup(sum, total.total(), piece, *x, group);
      });
      ++x;
    });
  }
  store(sums, sum);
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
