// Winograd's F(4x4, 3x3), which needs a quarter of the products. The filters are transformed as they are used: their
// terms would take four times the memory, and longer to read from it than to make.
#include "cpu/convolution.h"

namespace scoria::cpu {
namespace {

constexpr int64_t kMostTiles = 54;
constexpr int64_t kLineFloats = kCacheLine / sizeof(float);
// The terms of kFilterPanel channels of one panel. The odd line keeps terms from sharing cache sets.
constexpr int64_t kFilterPitch = kFilterPanel * kFilterPanel + kLineFloats;
constexpr int64_t kPairTerms = 2 * kTermSide;

// Whether a's axes are [images, height, width] by [3, 3 * channels], with steps of one.
bool slidesThreeByThree(const Factor& a) {
  const int rank = a.outer.rank();
  return rank >= 2 && a.depth.rank() == 2 && a.depth.shape == Dims{3, 3 * a.outer.strides.back()} &&
         a.outer.strides[rank - 2] == a.depth.strides[0];
}

class Tiled {
 public:
  Tiled(const Machine& machine, const Gemm& gemm, const Outlet& outlet)
      : loops_(*machine.simd.convolution),
        gemm_(gemm),
        outlet_(outlet),
        channels_(gemm.a.outer.strides.back()),
        width_(gemm.a.outer.shape.back()),
        height_(gemm.a.outer.shape[gemm.a.outer.rank() - 2]),
        tilesAcross_(ceilDiv(width_, kTileSide)),
        tilesOfImage_(tilesAcross_ * ceilDiv(height_, kTileSide)),
        tiles_(gemm.a.outer.count() / (height_ * width_) * tilesOfImage_),
        panels_(gemm.b.outer.count() / kFilterPanel),
        blocks_(ceilDiv(tiles_, kMostTiles)),
        // Each group of panels transforms the inputs again, so there are only as many as share the work evenly.
        groups_(blocks_ % machine.pool.threads() == 0 || blocks_ >= int64_t{8} * machine.pool.threads()
                    ? 1
                    : std::min<int64_t>(machine.pool.threads(), panels_)) {}

  // Fewer tiles would save less than it costs to transform the filters.
  bool repays() const {
    return channels_ % kFilterPanel == 0 && channels_ <= 2048 && 8 * tilesOfImage_ <= height_ * width_ && tiles_ >= 12;
  }
  int64_t units() const { return blocks_ * groups_; }

  bool run(int64_t unit, Workspace& space) const {
    const Range tiles = evenPart({0, tiles_}, blocks_, unit / groups_);
    const Range panels = evenPart({0, panels_}, groups_, unit % groups_);
    const int64_t pitch = lengthOf(tiles) * kFilterPanel + kLineFloats;
    const Terms terms{space.take<float>(channels_ / kFilterPanel * kTileTerms * pitch),
                      space.take<float>(kPairTerms * kFilterPitch), space.take<float>(kTileTerms * pitch), pitch};
    splitInputs(terms, tiles);
    bool finite = true;
    for (int64_t panel = panels.begin; panel < panels.end; ++panel) {
      for (int64_t channel = 0; channel < channels_; channel += kFilterPanel)
        multiply(terms, lengthOf(tiles), panel, channel);
      for (int64_t tile = tiles.begin; tile < tiles.end; ++tile) {
        const Place place = placeOf(tile);
        finite &= loops_.join(outlet_.at(place.row, panel * kFilterPanel), width_,
                              terms.products + (tile - tiles.begin) * kFilterPanel, pitch, place.results);
      }
    }
    return finite;
  }

 private:
  struct Terms {
    float* inputs;    // [channels / kFilterPanel, term, tile, kFilterPanel]
    float* filters;   // [kPairTerms, kFilterPanel, kFilterPanel]
    float* products;  // [term, tile, kFilterPanel]
    int64_t pitch;    // between the terms of the inputs, and of the products
  };

  struct Place {
    int64_t row;  // of the GEMM, for the tile's first result
    TileExtent results;
  };

  Place placeOf(int64_t tile) const {
    const int64_t y = tile % tilesOfImage_ / tilesAcross_ * kTileSide, x = tile % tilesAcross_ * kTileSide;
    return {(tile / tilesOfImage_ * height_ + y) * width_ + x,
            {std::min(kTileSide, height_ - y), std::min(kTileSide, width_ - x)}};
  }

  void splitInputs(const Terms& terms, Range tiles) const {
    for (int64_t tile = tiles.begin; tile < tiles.end; ++tile) {
      const auto [row, results] = placeOf(tile);
      const float* corner = dataOf<float>(gemm_.left) + gemm_.a.outer.locate(row);
      float* to = terms.inputs + (tile - tiles.begin) * kFilterPanel;
      for (int64_t channel = 0; channel < channels_; channel += kFilterPanel, to += kTileTerms * terms.pitch) {
        loops_.splitInputs(to, terms.pitch, corner + channel, gemm_.a.depth.strides[0], channels_,
                           {results.rows + 2, results.cols + 2});
      }
    }
  }

  // Adds kFilterPanel channels to the products, while each term fetches a quarter of one of the next channels' taps.
  void multiply(const Terms& terms, int64_t tiles, int64_t panel, int64_t channel) const {
    static constexpr std::array kRun{PatchRun{0, kFilterPanel}};
    constexpr int64_t kChunk = kFilterPanel * kFilterPanel;
    const int64_t tapPitch = channels_ * kFilterPanel, panelPitch = gemm_.b.outer.strides[0];
    const float* taps = dataOf<float>(gemm_.right) + panel * panelPitch + channel * kFilterPanel;
    const float* coming = channel + kFilterPanel < channels_
                              ? taps + kChunk
                              : dataOf<float>(gemm_.right) + (panel + 1) % panels_ * panelPitch;
    const int64_t strips = ceilDiv(tiles, kStripRows);
    PanelTile tile{.runs = kRun, .earlierStride = kFilterPanel, .patchesAhead = kStripRows * kFilterPanel};
    tile.aheadStep = ceilDiv(kCacheLine, strips);
    for (int64_t term = 0; term < kTileTerms; ++term) {
      if (term % kPairTerms == 0) loops_.splitFilters(terms.filters, kFilterPitch, taps, tapPitch, term / kPairTerms);
      tile.panel = terms.filters + term % kPairTerms * kFilterPitch;
      const float* inputs = terms.inputs + (channel / kFilterPanel * kTileTerms + term) * terms.pitch;
      for (int64_t strip = 0; strip < strips; ++strip) {
        const Range rows = evenPart({0, tiles}, strips, strip);
        tile.rows = lengthOf(rows);
        for (int64_t i = 0; i < tile.rows; ++i) tile.patches[i] = inputs + (rows.begin + i) * kFilterPanel;
        tile.outlet = {terms.products + term * terms.pitch + rows.begin * kFilterPanel, kFilterPanel};
        tile.earlier = channel == 0 ? nullptr : tile.outlet.result;
        tile.ahead = coming + term / 4 * tapPitch + (term % 4 * strips + strip) * (kChunk / 4) / strips;
        loops_.multiply(tile);
      }
    }
  }

  const ConvolutionLoops& loops_;
  const Gemm& gemm_;
  const Outlet outlet_;
  const int64_t channels_, width_, height_, tilesAcross_, tilesOfImage_, tiles_, panels_, blocks_, groups_;
};

}  // namespace

bool convolveInTiles(const Machine& machine, const Gemm& gemm, const Outlet& outlet) {
  if (!slidesThreeByThree(gemm.a) || gemm.b.outer.shape.back() != kFilterPanel) return false;
  const Tiled tiled(machine, gemm, outlet);
  if (!tiled.repays()) return false;
  std::atomic<bool> finite = true;
  machine.pool.forRanges(tiled.units(), int64_t{1} << 20, [&](int64_t begin, int64_t end, Workspace& space) {
    for (int64_t unit = begin; unit < end; ++unit, space.rewind()) {
      if (!tiled.run(unit, space)) finite = false;
    }
  });
  return finite;
}

}  // namespace scoria::cpu
