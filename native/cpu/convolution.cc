// Sums each patch directly. A unit of work is a block of patches times a block of panels.
#include "cpu/convolution.h"

namespace scoria::cpu {
namespace {

constexpr int64_t kMostRows = 17 * kStripRows;
constexpr int64_t kMostDepth = 512;

// Depths that are summed in registers. They depend on the shape of a patch alone, and so do a result's bits.
struct Slab {
  Range depths;
  std::vector<PatchRun> runs;
};

std::vector<Slab> slabsOf(const Layout& patch) {
  const int64_t length = patch.shape.back(), pieces = ceilDiv(length, kMostDepth);
  std::vector<Slab> slabs(1);
  for (int64_t start = 0; start < patch.count(); start += length) {
    for (int64_t i = 0; i < pieces; ++i) {
      const Range piece = evenPart({start, start + length}, pieces, i);
      if (piece.end - slabs.back().depths.begin > kMostDepth) slabs.push_back({piece, {}});
      slabs.back().depths.end = piece.end;
      slabs.back().runs.push_back({patch.locate(piece.begin), lengthOf(piece)});
    }
  }
  return slabs;
}

class Direct {
 public:
  Direct(const Machine& machine, const Kernel& kernel, const std::optional<Outlet>& outlet)
      : loops_(*machine.simd.convolution),
        gemm_(std::get<Gemm>(kernel.family)),
        outlet_(outlet),
        slabs_(slabsOf(gemm_.a.depth)),
        rows_(gemm_.a.outer.count()),
        width_(gemm_.b.outer.shape.back()),
        panels_(gemm_.b.outer.count() / width_),
        down_(ceilDiv(rows_, kMostRows)) {
    if (!outlet) epilogue_.emplace(machine.simd, kernel, gemm_);
    // The second-level cache holds a block's weights and the next one's.
    const int64_t panelBytes = lengthOf(slabs_[0].depths) * width_ * int64_t{sizeof(float)};
    const int64_t wanted = int64_t{2} * machine.pool.threads();
    across_ = ceilDiv(panels_, std::max<int64_t>(machine.level2Bytes / 4 / panelBytes, 1));
    across_ = std::min(std::max(across_, ceilDiv(wanted, down_)), panels_);
    down_ = std::max(down_, std::min(ceilDiv(wanted, across_), rows_ / (4 * kStripRows)));
  }

  int64_t units() const { return down_ * across_; }
  int64_t cost() const { return rows_ * panels_ / units() * gemm_.a.depth.count(); }

  void run(int64_t unit, Workspace& space) const {
    const Range rows = evenPart({0, rows_}, down_, unit / across_), panels = panelsOf(unit);
    const int64_t cols = lengthOf(panels) * width_;
    auto* patches = space.take<const float*>(lengthOf(rows));
    listPatches(rows, patches);
    const Outlet partial{space.take<float>(lengthOf(rows) * cols), cols};
    for (size_t i = 0; i < slabs_.size(); ++i) {
      const bool last = i + 1 == slabs_.size();
      const Outlet outlet = last && outlet_ ? outlet_->at(rows.begin, panels.begin * width_) : partial;
      const float* coming =
          last ? weightsOf(panelsOf(unit + 1).begin, slabs_[0]) : weightsOf(panels.begin, slabs_[i + 1]);
      multiply({patches, patches + lengthOf(rows)}, panels, slabs_[i], partial, outlet, coming);
    }
    if (!epilogue_) return;
    const Patch whole{0, rows, {panels.begin * width_, panels.end * width_}};
    Epilogue::Finisher(*epilogue_, space).finish(whole, reinterpret_cast<const std::byte*>(partial.result));
  }

 private:
  void listPatches(Range rows, const float** patches) const {
    const int64_t line = gemm_.a.outer.shape.back(), step = gemm_.a.outer.strides.back();
    for (int64_t row = rows.begin; row < rows.end;) {
      const float* first = dataOf<float>(gemm_.left) + gemm_.a.outer.locate(row);
      const int64_t count = std::min(line - row % line, rows.end - row);
      for (int64_t i = 0; i < count; ++i) *patches++ = first + i * step;
      row += count;
    }
  }

  Range panelsOf(int64_t unit) const { return evenPart({0, panels_}, across_, unit % across_); }
  int64_t panelPitch() const { return gemm_.b.outer.strides[0]; }
  const float* weightsOf(int64_t panel, const Slab& slab) const {
    return dataOf<float>(gemm_.right) + panel * panelPitch() + slab.depths.begin * width_;
  }

  // Each strip fetches its share of the weights that are coming.
  void multiply(std::span<const float* const> patches, Range panels, const Slab& slab, const Outlet& partial,
                const Outlet& outlet, const float* coming) const {
    const int64_t strips = ceilDiv(std::ssize(patches), kStripRows);
    PanelTile tile{.runs = slab.runs, .width = width_, .earlierStride = partial.resultStride};
    tile.patchesAhead = kStripRows * gemm_.a.outer.strides.back();
    tile.aheadStep = std::min(ceilDiv(width_ * int64_t{sizeof(float)}, strips), kCacheLine);
    const int64_t fewest = std::ssize(patches) / strips, longer = std::ssize(patches) % strips;
    for (int64_t strip = 0, row = 0; strip < strips; ++strip, row += tile.rows) {
      tile.rows = fewest + (strip < longer ? 1 : 0);
      for (int64_t i = 0; i < kStripRows; ++i) tile.patches[i] = patches[row + std::min(i, tile.rows - 1)];
      for (int64_t i = 0; i < lengthOf(panels); ++i) {
        tile.panel = weightsOf(panels.begin + i, slab);
        tile.outlet = outlet.at(row, i * width_);
        tile.earlier = slab.depths.begin == 0 ? nullptr : partial.at(row, i * width_).result;
        tile.ahead =
            reinterpret_cast<const void*>(reinterpret_cast<uintptr_t>(coming) + i * panelPitch() * sizeof(float) +
                                          strip * lengthOf(slab.depths) * tile.aheadStep);
        loops_.multiply(tile);
      }
    }
  }

  const ConvolutionLoops& loops_;
  const Gemm& gemm_;
  const std::optional<Outlet> outlet_;
  std::optional<Epilogue> epilogue_;  // where there is no outlet
  const std::vector<Slab> slabs_;
  const int64_t rows_;
  const int64_t width_;  // of a panel
  const int64_t panels_;
  int64_t down_;
  int64_t across_;
};

}  // namespace

bool suitsConvolution(const Kernel& kernel) {
  const Gemm& gemm = std::get<Gemm>(kernel.family);
  const auto isFloats = [](const Operand& operand) { return operand.dtype == DType::F32 && !operand.isEncoded(); };
  if (!isFloats(gemm.left) || !isFloats(gemm.right) || gemm.grouping != Grouping::None) return false;
  if (gemm.paired || gemm.diagonal || gemm.steady || kernel.sweep.shape[0] != 1 || gemm.a.depth.count() == 0)
    return false;
  const Layout& filters = gemm.b.outer;
  // One panel times plain rows is an ordinary product of matrices, which has better methods unless it is tall.
  const bool isTall = kernel.sweep.shape[1] >= 1024 && gemm.a.depth.count() <= kMostDepth;
  if (filters.rank() > 2 || (filters.rank() == 1 && gemm.a.depth.rank() == 1 && !isTall)) return false;
  // A lone panel is shared out by its rows alone.
  const int64_t width = filters.shape.back();
  const bool shares =
      filters.rank() == 2 || (kernel.sweep.shape[1] >= 2 * kMostRows && gemm.a.depth.count() <= 8 * kMostDepth);
  const bool suits = width == kFilterPanel || (shares && width >= kNarrowestPanel && width < 4 * kFilterPanel);
  return suits && filters.strides.back() == 1 && gemm.b.depth.strides == Dims{width} &&
         gemm.a.depth.strides.back() == 1;
}

void runConvolution(const Machine& machine, const Kernel& kernel) {
  const std::optional<Outlet> outlet = outletOf(kernel.sweep);
  if (outlet && convolveInTiles(machine, std::get<Gemm>(kernel.family), *outlet)) return;
  const Direct direct(machine, kernel, outlet);
  machine.pool.forRanges(direct.units(), direct.cost(), [&](int64_t begin, int64_t end, Workspace& space) {
    for (int64_t unit = begin; unit < end; ++unit, space.rewind()) direct.run(unit, space);
  });
}

}  // namespace scoria::cpu
