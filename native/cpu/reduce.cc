#include <optional>

#include "cpu/evaluator.h"
#include "cpu/plain_reduce.h"

namespace scoria::cpu {
namespace {

// The most tiles folded one after another. Longer reductions leave partial results for another round, which bounds
// rounding error and gives threads work that does not depend on their number.
constexpr int64_t kTilesPerPart = 64;

// Tiles that leave the order of each fold to the folded axes alone. A short one goes an element at a time.
TileAxes steadyAxes(const Dims& shape, int kept) {
  return {-1, shape.slice(kept, shape.size()).product() <= kTilesPerPart ? kept - 1 : shape.size() - 1};
}

// Folds tiles into an accumulator that has the shape of their kept axes.
class Folder {
 public:
  Folder(const Script& script, TileAxes axes, const Reduce& reduce, DType type, Workspace& space)
      : foldsRows_(axes.row >= reduce.keptRank),
        foldsCols_(axes.col >= reduce.keptRank),
        size_(sizeOf(type)),
        combine_(script.simd.primitive(codeOf(reduce.combiner), type)),
        fold_(script.simd.fold(reduce.combiner, type)),
        partial_(space.take(script.capacity * size_)),
        total_(space.take(script.capacity * size_)) {}

  void add(const void* tile, int64_t rows, int64_t cols, bool first) {
    rows_ = foldsRows_ ? 1 : rows;
    cols_ = foldsCols_ ? 1 : cols;
    if (foldsCols_) {
      fold_(partial_, tile, rows_, rows * cols / rows_);
      tile = partial_;
    } else if (foldsRows_) {
      const auto* row = static_cast<const std::byte*>(tile);
      for (int64_t i = 1; i < rows; ++i, tile = partial_)
        combine_(partial_, tile, row + i * cols * size_, nullptr, cols);
    }
    if (first) std::memcpy(total_, tile, rows_ * cols_ * size_);
    else combine_(total_, total_, tile, nullptr, rows_ * cols_);
  }

  void store(const Transfer& transfer, void* to, int64_t rowStride, int64_t colStride) const {
    transfer.store({to, rowStride, colStride, rows_, cols_}, total_);
  }

 private:
  bool foldsRows_;
  bool foldsCols_;
  int64_t size_;
  Primitive combine_;
  Fold fold_;
  std::byte* partial_;
  std::byte* total_;
  int64_t rows_ = 0;
  int64_t cols_ = 0;
};

}  // namespace

void run(const Machine& machine, const Kernel& kernel, const Reduce& family) {
  const Sweep& sweep = kernel.sweep;
  if (runPlainReduce(machine, sweep, family)) return;
  const int kept = family.keptRank;
  const int rank = sweep.shape.size();
  const DType type = sweep.program.typeOf(sweep.program.result);
  const TileAxes axes = family.steady ? steadyAxes(sweep.shape, kept) : TileAxes::of(sweep);
  const Script script(machine.simd, sweep, axes);
  const Tiling tiling(sweep, axes, family.steady ? std::min<int64_t>(script.capacity, 256) : script.capacity);

  const Layout outputs = Layout::dense(sweep.shape.slice(0, kept));
  const int64_t outputTiles = tiling.count(0, kept);
  const int64_t foldedTiles = tiling.count(kept, rank);
  const int64_t parts = ceilDiv(foldedTiles, kTilesPerPart);
  Operand target = family.result;
  std::optional<Lease> partials;
  if (parts > 1) {
    partials.emplace(machine.scratch, parts * outputs.count() * sizeOf(type));
    target = {&*partials, type, Access::Read, Layout::dense({parts, outputs.count()})};
  }
  const Transfer transfer = machine.simd.transfer(target.dtype);
  const auto strideOf = [&](int axis) { return axis >= 0 && axis < kept ? outputs.strides[axis] : 0; };

  const int64_t cost = tiling.tileElements() * std::min(foldedTiles, kTilesPerPart);
  machine.pool.forRanges(parts * outputTiles, cost, [&](int64_t begin, int64_t end, Workspace& space) {
    Evaluator evaluator(script, space, isStreamed(sweep));
    Folder folder(script, axes, family, type, space);
    Dims origin = sweep.shape;
    tiling.place(origin, 0, kept, begin % outputTiles);
    for (int64_t item = begin; item < end; ++item, tiling.advance(origin, 0, kept)) {
      const int64_t part = item / outputTiles;
      const int64_t tiles = std::min(kTilesPerPart, foldedTiles - part * kTilesPerPart);
      tiling.place(origin, kept, rank, part * kTilesPerPart);
      for (int64_t tile = 0; tile < tiles; ++tile, tiling.advance(origin, kept, rank)) {
        const int64_t rows = tiling.rows(origin);
        const int64_t cols = tiling.cols(origin);
        folder.add(evaluator.run(origin, rows, cols), rows, cols, tile == 0);
      }
      int64_t at = part * outputs.count();
      for (int axis = 0; axis < kept; ++axis) at += origin[axis] * outputs.strides[axis];
      folder.store(transfer, dataOf(target) + at * sizeOf(target.dtype), strideOf(axes.row), strideOf(axes.col));
    }
  });

  if (parts > 1) {
    Kernel next = foldParts(family.combiner, target, family.result);
    std::get<Reduce>(next.family).steady = family.steady;
    run(machine, next, std::get<Reduce>(next.family));
  }
}

}  // namespace scoria::cpu
