// Strips on Intel's matrix tiles. Their integer sums, and all that follows them, are those of the vector kernels.
#include "cpu/simd/brain_loops.h"
#include "cpu/simd/byte_dots.h"

#ifdef __AVX512F__
namespace scoria::cpu::SCORIA_ISA {
namespace {

constexpr int kTileHeight = 16;

// The shapes of the eight tile registers, from construction to destruction. Letting them go keeps a thread's saved
// state small, and leaves them to other libraries.
class Tiles {
 public:
  // Registers 0 to 3 hold sums, 4 and 5 rows of the left factor, and 6 and 7 pieces of panels.
  explicit Tiles(uint16_t depthBytes) {
    struct alignas(64) Config {
      uint8_t palette = 1;
      std::array<uint8_t, 15> reserved{};
      std::array<uint16_t, 16> bytes{};
      std::array<uint8_t, 16> rows{};
    } config;
    for (int tile = 0; tile < 8; ++tile) {
      config.rows[tile] = tile < 6 ? kTileHeight : depthBytes / 4;
      config.bytes[tile] = tile == 4 || tile == 5 ? depthBytes : 64;
    }
    asm volatile("ldtilecfg %0" : : "m"(config));
  }
  Tiles(const Tiles&) = delete;
  Tiles& operator=(const Tiles&) = delete;
  ~Tiles() { asm volatile("tilerelease"); }
};

template <int kTile>
HWY_INLINE void loadTile(const void* from, int64_t stride) {
  asm volatile("tileloadd (%0,%1,1), %%tmm%c2" : : "r"(from), "r"(stride), "i"(kTile) : "memory");
}

// For data that is read once, and should not push other data out of the first-level cache.
template <int kTile>
HWY_INLINE void streamTile(const void* from, int64_t stride) {
  asm volatile("tileloaddt1 (%0,%1,1), %%tmm%c2" : : "r"(from), "r"(stride), "i"(kTile) : "memory");
}

template <int kTile>
HWY_INLINE void storeTile(void* to, int64_t stride) {
  asm volatile("tilestored %%tmm%c2, (%0,%1,1)" : : "r"(to), "r"(stride), "i"(kTile) : "memory");
}

template <int kTile>
HWY_INLINE void zeroTile() {
  asm volatile("tilezero %%tmm%c0" : : "i"(kTile));
}

// Signed bytes of the left factor, times unsigned codes.
template <int kSums, int kLeft, int kRight>
HWY_INLINE void addByteProducts() {
  asm volatile("tdpbsud %%tmm%c2, %%tmm%c1, %%tmm%c0" : : "i"(kSums), "i"(kLeft), "i"(kRight));
}

template <int kSums, int kLeft, int kRight>
HWY_INLINE void addBrainProducts() {
  asm volatile("tdpbf16ps %%tmm%c2, %%tmm%c1, %%tmm%c0" : : "i"(kSums), "i"(kLeft), "i"(kRight));
}

// A tile wants its rows evenly spaced, and all of them present. They are laid out piece by piece.
template <class T, int kRows>
const std::array<T, kRows>* gatherRows(const RoundedStrip& strip) {
  auto* pieces = reinterpret_cast<std::array<T, kRows>*>(strip.scratch);
  for (int row = 0; row < kRows; ++row) {
    const auto* from = reinterpret_cast<const T*>(strip.rows[std::min<int64_t>(row, strip.rowCount - 1)]);
    for (int64_t piece = 0; piece < strip.pieces; ++piece) pieces[piece][row] = from[piece];
  }
  return pieces;
}

// Each group has scales of its own, so its integer sums leave the tile. The tiles work two groups ahead of the vectors.
template <int kGroup, bool kAffine>
void multiplyBytes(const RoundedStrip& strip) {
  using Unpacked = Piece<kGroup, kAffine>;
  constexpr int kGroups = Unpacked::kGroups;
  const auto* x = gatherRows<Rounded, kTileHeight>(strip);
  const int64_t groups = strip.pieces * kGroups;
  const Tiles tiles(kGroup);
  ComingBytes ahead = *strip.ahead;
  std::array<std::array<VInt, kTileHeight>, 4> totals;
  for (int64_t panel = 0; panel < strip.panelCount; ++panel) {
    const Unpacked* weights = reinterpret_cast<const Unpacked*>(strip.panels) + panel * strip.pieces;
    const auto sumOn = [&](auto side, int64_t at) SCORIA_INLINED {
      zeroTile<side>();
      loadTile<4 + side>(x[at / kGroups][0].codes.data() + at % kGroups * kGroup, sizeof(Rounded));
      loadTile<6 + side>(&weights[at / kGroups].codes[at % kGroups * kGroup / 4], sizeof(Words));
      addByteProducts<side, 4 + side, 6 + side>();
      storeTile<side>(totals[at % 4].data(), sizeof(VInt));
    };
    const auto sum = [&](int64_t at) SCORIA_INLINED {
      if (at >= groups) return;
      if (at % 2 == 0) sumOn(std::integral_constant<int, 0>(), at);
      else sumOn(std::integral_constant<int, 1>(), at);
    };
    std::array<V, kTileHeight> sums;
    unroll<kTileHeight>([&](auto row) SCORIA_INLINED { sums[row] = hn::Zero(kF); });
    sum(0);
    sum(1);
    for (int64_t at = 0; at < groups; ++at) {
      sum(at + 2);
      ahead.fetch(1);
      const auto group = static_cast<int>(at % kGroups);
      unroll<kTileHeight>([&](auto row) SCORIA_INLINED {
        const Rounded& piece = x[at / kGroups][row];
        VInt total = totals[at % 4][row];
        if constexpr (!kAffine) total = total + splatInt(static_cast<int32_t>(piece.terms[group]));
        sums[row] = addGroup(sums[row], total, weights[at / kGroups], piece, group);
      });
    }
    unroll<kTileHeight>([&](auto row)
                            SCORIA_INLINED { store(strip.sums + row * strip.sumStride + panel * kLanes, sums[row]); });
  }
  *strip.ahead = ahead;
}

void multiplyBrains(const RoundedStrip& strip) {
  const auto* x = gatherRows<BrainPiece, 2 * kTileHeight>(strip);
  const bool tall = strip.rowCount > kTileHeight;
  const Tiles tiles(sizeof(BrainPiece));
  const int64_t stride = strip.sumStride * static_cast<int64_t>(sizeof(float));
  for (int64_t panel = 0; panel < strip.panelCount; panel += 2) {
    const auto* weights = reinterpret_cast<const BrainPanelPiece*>(strip.panels) + panel * strip.pieces;
    unroll<4>([](auto tile) SCORIA_INLINED { zeroTile<tile>(); });
    for (int64_t piece = 0; piece < strip.pieces; ++piece) {
      strip.ahead->fetch(2);
      loadTile<4>(x[piece].data(), sizeof(BrainPiece));
      loadTile<6>(&weights[piece], sizeof(Words));
      addBrainProducts<0, 4, 6>();
      loadTile<7>(&weights[strip.pieces + piece], sizeof(Words));
      addBrainProducts<1, 4, 7>();
      if (!tall) continue;
      loadTile<5>(&x[piece][kTileHeight], sizeof(BrainPiece));
      addBrainProducts<2, 5, 6>();
      addBrainProducts<3, 5, 7>();
    }
    unroll<4>([&](auto tile) SCORIA_INLINED {
      storeTile<tile>(strip.sums + tile / 2 * kTileHeight * strip.sumStride + (panel + tile % 2) * kLanes, stride);
    });
  }
}

// One panel of a strip, into sums with room for as many whole tiles. Each load comes just before its first use, since
// tile registers are not renamed and it must wait for the products that still read the old contents.
template <bool kTall, bool kWide>
void multiplyTilePanel(const BrainStrip& strip, const uint32_t* right, float* sums, int64_t sumStride) {
  constexpr int64_t kLine = sizeof(Words), kWidth = kWide ? 2 : 1;
  const int64_t sumBytes = sumStride * static_cast<int64_t>(sizeof(float));
  const auto forSums = [&](const auto& f) SCORIA_INLINED {
    unroll<4>([&](auto tile) SCORIA_INLINED {
      if constexpr ((kTall || tile < 2) && (kWide || tile % 2 == 0))
        f(tile, sums + tile / 2 * kTileHeight * sumStride + tile % 2 * kLanes);
    });
  };
  if (strip.accumulate) forSums([&](auto tile, const float* at) SCORIA_INLINED { loadTile<tile>(at, sumBytes); });
  else forSums([](auto tile, const float* /*at*/) SCORIA_INLINED { zeroTile<tile>(); });
  Fetcher ahead = *strip.ahead;
  const uint32_t* left = strip.left;
  for (int64_t k = 0; k < strip.depth; k += kPiece) {
    loadTile<4>(left, kLine);
    streamTile<6>(right, kWidth * kLine);
    addBrainProducts<0, 4, 6>();
    ahead.fetchSome();
    if constexpr (kWide) {
      streamTile<7>(right + kLanes, kWidth * kLine);
      addBrainProducts<1, 4, 7>();
    }
    ahead.fetchSome();
    if constexpr (kTall) {
      loadTile<5>(left + kTileHeight * kPieceWords, kLine);
      addBrainProducts<2, 5, 6>();
      ahead.fetchSome();
      if constexpr (kWide) addBrainProducts<3, 5, 7>();
    }
    left += 2 * kTileHeight * kPieceWords;
    right += kPieceWords * kWidth * kLanes;
  }
  *strip.ahead = ahead;
  forSums([&](auto tile, float* at) SCORIA_INLINED { storeTile<tile>(at, sumBytes); });
}

}  // namespace

void multiplyOnTiles(const BrainStrip& strip) {
  constexpr int64_t kSide = 2 * kTileHeight;
  constexpr std::array kPanels{multiplyTilePanel<false, false>, multiplyTilePanel<false, true>,
                               multiplyTilePanel<true, false>, multiplyTilePanel<true, true>};
  const Tiles tiles(sizeof(BrainPiece));
  for (int64_t col = 0; col < strip.cols; col += kSide) {
    const int64_t cols = std::min(kSide, strip.cols - col);
    const auto multiply = kPanels[(strip.rows > kTileHeight ? 2 : 0) + (cols > kLanes ? 1 : 0)];
    const uint32_t* right = strip.panels + col * ceilDiv(strip.depth, kPiece) * kPieceWords;
    float* sums = strip.sums + col;
    if (strip.rows % kTileHeight == 0 && cols % kLanes == 0) {
      multiply(strip, right, sums, strip.sumStride);
    } else {
      alignas(64) std::array<float, kSide * kSide> edge{};
      for (int64_t row = 0; row < strip.rows && strip.accumulate; ++row)
        std::copy_n(sums + row * strip.sumStride, cols, &edge[row * kSide]);
      multiply(strip, right, edge.data(), kSide);
      for (int64_t row = 0; row < strip.rows; ++row)
        std::copy_n(&edge[row * kSide], cols, sums + row * strip.sumStride);
    }
    // The panel before this one, so that the vectors need not wait for the tiles.
    if (strip.narrowed != nullptr && col > 0) narrowToBrains(strip, {col - kSide, col});
  }
  if (strip.narrowed != nullptr) narrowToBrains(strip, {(strip.cols - 1) / kSide * kSide, strip.cols});
}

void useTiles(QuantizedKernels& kernels, Format format) {
  if (format == Format::BF16) {
    kernels.tallStrips = kernels.strips = {multiplyBrains, 2 * kTileHeight};
  } else if (kernels.coding.group == 16) {
    kernels.tallStrips = {kernels.coding.affine ? multiplyBytes<16, true> : multiplyBytes<16, false>, kTileHeight};
  } else {
    kernels.tallStrips = {kernels.coding.affine ? multiplyBytes<32, true> : multiplyBytes<32, false>, kTileHeight};
  }
}

}  // namespace scoria::cpu::SCORIA_ISA
#endif
