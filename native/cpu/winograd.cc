#include "cpu/winograd.h"

#include <cmath>

namespace scoria::cpu {
namespace {

constexpr int64_t kTerms = 16;
// Tiles and filters that are multiplied together.
constexpr int64_t kBlockTiles = 64;
constexpr int64_t kBlockFilters = 4 * kStripRows;
constexpr int64_t kOddLine = kCacheLine / sizeof(float);

// The sizes of a GEMM whose b has the axes [images, height, width] by [channels, 3, 3].
struct Geometry {
  explicit Geometry(const Gemm& gemm)
      : filters(gemm.a.outer.count()),
        channels(gemm.b.depth.shape[0]),
        width(gemm.b.outer.shape.back()),
        height(gemm.b.outer.shape[gemm.b.outer.rank() - 2]),
        images(gemm.b.outer.count() / (height * width)),
        tilesAcross(ceilDiv(width, 2)),
        bandsDown(ceilDiv(height, 2)) {}

  // A band is one row of tiles. Bands are numbered through all the images.
  int64_t bands() const { return images * bandsDown; }
  int64_t firstResultOf(int64_t band) const { return (band / bandsDown * height + band % bandsDown * 2) * width; }

  int64_t filters, channels, width, height, images, tilesAcross, bandsDown;
};

// Three taps as four terms.
std::array<float, 4> termsOf(float a, float b, float c) { return {a, (a + c + b) / 2, (a + c - b) / 2, c}; }

class Convolution {
 public:
  Convolution(const Machine& machine, const Kernel& kernel, const Product& product)
      : simd_(machine.simd),
        gemm_(std::get<Gemm>(kernel.family)),
        product_(product),
        size_(gemm_),
        multiplier_(simd_.multiplier(DType::F32)),
        // The odd lines keep terms from sharing cache sets.
        filterPitch_(size_.filters * size_.channels + kOddLine),
        panelPitch_((size_.channels + 1) * multiplier_.panelWidth),
        inputPitch_(kBlockTiles / multiplier_.panelWidth * panelPitch_ + kOddLine),
        filterTerms_(machine.scratch, kTerms * filterPitch_ * static_cast<int64_t>(sizeof(float))) {}

  void splitFilter(int64_t filter) const {
    const float* taps = dataOf<float>(gemm_.left) + filter * gemm_.a.outer.strides[0];
    float* terms = reinterpret_cast<float*>(filterTerms_.address) + filter * size_.channels;
    for (int64_t channel = 0; channel < size_.channels; ++channel, taps += 9) {
      std::array<std::array<float, 4>, 3> rows;
      for (int64_t i = 0; i < 3; ++i) rows[i] = termsOf(taps[3 * i], taps[3 * i + 1], taps[3 * i + 2]);
      for (int64_t j = 0; j < 4; ++j) {
        const std::array column = termsOf(rows[0][j], rows[1][j], rows[2][j]);
        for (int64_t i = 0; i < 4; ++i) terms[(4 * i + j) * filterPitch_ + channel] = column[i];
      }
    }
  }

  void run(Range bands, Workspace& space) const {
    const Task task{{0, {0, size_.filters}, {size_.firstResultOf(bands.begin), size_.firstResultOf(bands.end)}},
                    0,
                    {0, 9 * size_.channels}};
    const int64_t cols = lengthOf(task.cols);
    auto* results = space.take<float>(size_.filters * cols);
    auto* inputs = space.take<float>(kTerms * inputPitch_);
    auto* products = space.take<float>(kTerms * kProductPitch);
    auto* runs = space.take<TileRun>(kBlockTiles);
    const int64_t end = bands.end * size_.tilesAcross;
    for (int64_t first = bands.begin * size_.tilesAcross; first < end; first += kBlockTiles) {
      const Range tiles{first, std::min(first + kBlockTiles, end)};
      const std::span block(runs, listRuns(tiles, task.cols.begin, runs));
      splitInputs(inputs, block);
      for (int64_t filter = 0; filter < size_.filters; filter += kBlockFilters) {
        const int64_t count = std::min(kBlockFilters, size_.filters - filter);
        multiply(products, {filter, filter + count}, inputs, lengthOf(tiles));
        for (int64_t i = 0; i < count; ++i)
          simd_.winograd.join(results + (filter + i) * cols, size_.width, products + i * kBlockTiles, kProductPitch,
                              block);
      }
    }

    // The transforms subtract, and so would turn an infinity into NaN.
    float total = 0;
    simd_.fold(Combiner::Add, DType::F32)(&total, results, 1, size_.filters * cols);
    if (!std::isfinite(total)) return product_.run(task, Method::Panels, space);
    Epilogue::Finisher(product_.epilogue, space).finish(task, reinterpret_cast<std::byte*>(results));
  }

 private:
  static constexpr int64_t kProductPitch = kBlockFilters * kBlockTiles + kOddLine;

  TileRun* listRuns(Range tiles, int64_t firstResult, TileRun* runs) const {
    const int64_t panelWidth = multiplier_.panelWidth;
    for (int64_t tile = tiles.begin, count = 0; tile < tiles.end; tile += count) {
      const int64_t band = tile / size_.tilesAcross, across = tile % size_.tilesAcross, column = tile - tiles.begin;
      count = std::min(
          {simd_.winograd.runTiles, size_.tilesAcross - across, panelWidth - column % panelWidth, tiles.end - tile});
      const int64_t result = size_.firstResultOf(band) + 2 * across;
      *runs++ = {.input = gemm_.b.outer.locate(result),
                 .panel = column / panelWidth * panelPitch_ + column % panelWidth,
                 .column = column,
                 .output = result - firstResult,
                 .rows = std::min<int64_t>(size_.height - band % size_.bandsDown * 2, 2),
                 .cols = std::min(size_.width - 2 * across, 2 * count)};
    }
    return runs;
  }

  // In rising order, since what a run writes past its tiles belongs to a later run or to the next channel.
  void splitInputs(float* inputs, std::span<const TileRun> runs) const {
    const Operand& images = gemm_.right;
    const auto* end = reinterpret_cast<const float*>(images.buffer->address + images.byteSpan().end);
    for (int64_t channel = 0; channel < size_.channels; ++channel) {
      simd_.winograd.split(inputs + channel * multiplier_.panelWidth, inputPitch_,
                           dataOf<float>(images) + channel * gemm_.b.depth.strides[0], end, gemm_.b.depth.strides[1],
                           2 * gemm_.b.depth.strides[0], runs);
    }
  }

  void multiply(float* products, Range filters, const float* inputs, int64_t tiles) const {
    for (int64_t term = 0; term < kTerms; ++term) {
      const float* weights = reinterpret_cast<const float*>(filterTerms_.address) + term * filterPitch_;
      for (int64_t filter = filters.begin; filter < filters.end; filter += kStripRows) {
        multiplier_.multiply({.a = weights + filter * size_.channels,
                              .aRowStride = size_.channels,
                              .aDepthStride = 1,
                              .b = inputs + term * inputPitch_,
                              .panelPitch = panelPitch_,
                              .c = products + term * kProductPitch + (filter - filters.begin) * kBlockTiles,
                              .cRowStride = kBlockTiles,
                              .rows = std::min(kStripRows, filters.end - filter),
                              .cols = roundUp(tiles, simd_.winograd.runTiles),
                              .depth = size_.channels});
      }
    }
  }

  const Simd& simd_;
  const Gemm& gemm_;
  const Product& product_;
  const Geometry size_;
  const Multiplier multiplier_;
  const int64_t filterPitch_;
  const int64_t panelPitch_;
  const int64_t inputPitch_;
  const Lease filterTerms_;
};

}  // namespace

bool suitsWinograd(const Kernel& kernel) {
  const Gemm& gemm = std::get<Gemm>(kernel.family);
  const Layout& places = gemm.b.outer;
  const Layout& taps = gemm.b.depth;
  if (taps.rank() != 3 || taps.shape[1] != 3 || taps.shape[2] != 3 || taps.strides[2] != 1) return false;
  if (places.rank() < 2 || places.strides.back() != 1 || places.strides[places.rank() - 2] != taps.strides[1])
    return false;
  if (gemm.left.dtype != DType::F32 || gemm.right.dtype != DType::F32) return false;
  if (gemm.paired || kernel.sweep.shape[0] > 1 || taps.strides[1] <= 0) return false;
  if (gemm.a.outer.rank() > 1 || gemm.a.depth.strides != Dims{1}) return false;
  const Geometry size(gemm);
  const bool repays = size.bands() * size.tilesAcross >= 256 && size.height >= 4 &&
                      std::min<int64_t>(size.tilesAcross, 16) * std::min(size.channels, size.filters) >= 256;
  return repays && std::max({size.channels, size.filters, size.width}) <= 1024;
}

void runWinograd(const Machine& machine, const Kernel& kernel, const Product& product) {
  const Geometry size(std::get<Gemm>(kernel.family));
  const Convolution convolution(machine, kernel, product);
  machine.pool.forRanges(size.filters, 32 * size.channels, [&](int64_t begin, int64_t end, Workspace& /*space*/) {
    for (int64_t filter = begin; filter < end; ++filter) convolution.splitFilter(filter);
  });
  // The number of threads has no say in the cut, because a piece that is not finite is summed another way.
  const int64_t bands = std::max<int64_t>((size.filters <= 64 ? 4 : 2) * kBlockTiles / size.tilesAcross, 1);
  machine.pool.forEach(ceilDiv(size.bands(), bands), [&](int64_t i, Workspace& space) {
    convolution.run({i * bands, std::min((i + 1) * bands, size.bands())}, space);
  });
}

}  // namespace scoria::cpu
