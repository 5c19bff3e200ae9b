// A task packs a block of the right factor into the second-level cache, and runs bands of the left past it. Packing
// rounds, so a weight is read as it is stored, and no copy of it outlives the task.
#include "cpu/brain_task.h"

#include "cpu/brain_factor.h"

namespace scoria::cpu {
namespace {

// With fewer rows there is too little arithmetic to hide the reading of a panel, and whole lines are read faster.
constexpr int64_t kLeastHidingRows = 32;

// The operand, if the sweep only stores the product there, in dense rows of BF16.
const Operand* narrowTarget(const Kernel& kernel) {
  const Gemm& gemm = std::get<Gemm>(kernel.family);
  const Sweep& sweep = kernel.sweep;
  if (gemm.paired || gemm.diagonal || sweep.program.code.size() != 2 || sweep.operands.size() != 1) return nullptr;
  const Operand& target = sweep.operands[0];
  const bool plain = sweep.program.code[0].code == Code::Product && target.dtype == DType::BF16;
  return plain && target.layout.strides[2] == 1 ? &target : nullptr;
}

class BrainWorker {
 public:
  BrainWorker(const Simd& simd, const Kernel& kernel, const BrainLoops& loops, const Epilogue& epilogue,
              const Task& task, Workspace& space)
      : sweep_(kernel.sweep),
        gemm_(std::get<Gemm>(kernel.family)),
        loops_(loops),
        task_(task),
        halves_(gemm_.paired ? 2 : 1),
        cols_(lengthOf(task.cols)),
        block_(brainDepthBlock(loops, lengthOf(task.depth))),
        left_(simd, gemm_, true, task.batch, std::max(block_, loops.bandRows), space),
        right_(simd, gemm_, false, task.bBatch, std::max(block_, cols_), space),
        band_(space.take<uint32_t>(loops.bandRows * block_ / 2)),
        halfWords_(roundUp(cols_, kPieceWords) * block_ / 2),
        panels_(space.take<uint32_t>(halves_ * halfWords_)),
        reusesSums_(epilogue.directTarget() == nullptr && lengthOf(task.depth) <= block_),
        halfSums_((reusesSums_ ? loops.bandRows : lengthOf(task.rows)) * cols_) {
    if (const Operand* direct = epilogue.directTarget()) {
      sumStride_ = direct->layout.strides[1];
      sums_ = reinterpret_cast<float*>(cornerOf(*direct, task.rows.begin, 0));
      return;
    }
    sums_ = space.take<float>(halves_ * halfSums_);
    narrowed_ = narrowTarget(kernel);
    if (narrowed_ == nullptr) finisher_.emplace(epilogue, space);
  }

  void run() {
    for (depth_ = depthAt(task_.depth.begin);; depth_ = depthAt(depth_.end)) {
      finishes_ = (finisher_ || narrowed_ != nullptr) && depth_.end == task_.depth.end;
      const Range first = bandAt(task_.rows.begin);
      runFirstBand(first);
      nextBlock_ = memoryOfNextBlock();
      for (int64_t row = first.end; row < task_.rows.end; row += loops_.bandRows) runBand(bandAt(row));
      if (depth_.end == task_.depth.end) return;
    }
  }

 private:
  using Wishes = std::array<UpcomingLines, 10>;

  Range depthAt(int64_t k) const { return {k, std::min(k + block_, task_.depth.end)}; }
  Range bandAt(int64_t row) const { return {row, std::min(row + loops_.bandRows, task_.rows.end)}; }
  Range stripAt(int64_t row) const { return {row, std::min(row + loops_.stripRows, task_.rows.end)}; }
  int64_t wordsOfLine() const { return roundUp(lengthOf(depth_), kPiece) / 2; }

  // Columns count from the task's first. These are packed together.
  Range chunkAt(int64_t col) const {
    const int64_t most = std::max({loops_.panelCols, blockOf(gemm_.right.format).length, 2 * kPiece});
    return {col, lengthOf(task_.rows) < kLeastHidingRows ? cols_ : std::min(col + most, cols_)};
  }
  Range rowsOfRight(int64_t half, Range cols) const {
    const int64_t shift = task_.cols.begin + half * sweep_.shape[2];
    return {cols.begin + shift, cols.end + shift};
  }
  uint32_t* panelsAt(int64_t half, int64_t col) const { return panels_ + half * halfWords_ + col * wordsOfLine(); }
  float* sumsAt(int64_t row) const { return sums_ + (row - task_.rows.begin) * sumStride_; }
  std::byte* cornerOf(const Operand& operand, int64_t row, int64_t col) const {
    const Dims& strides = operand.layout.strides;
    return dataOf(operand) + operand.bytesOf(task_.batch * strides[0] + row * strides[1] + task_.cols.begin + col);
  }

  UpcomingLines memoryAfter(Range band) const { return left_.memoryOf(bandAt(band.end), depth_); }

  // The block of the right factor that this thread will pack next, if that is known.
  UpcomingLines memoryOfNextBlock() const {
    if (depth_.end < task_.depth.end) return right_.memoryOf(task_.cols, depthAt(depth_.end));
    const Task* next = task_.next;
    return next != nullptr && next->bBatch == task_.bBatch ? right_.memoryOf(next->cols, depthAt(task_.depth.begin))
                                                           : UpcomingLines{};
  }

  // Takes one of that many shares.
  static UpcomingLines takeShare(UpcomingLines& all, int64_t shares) {
    const UpcomingLines share{all.at, all.bytes, all.stride, ceilDiv(all.count, shares)};
    all.at += share.count * all.stride;
    all.count -= share.count;
    return share;
  }

  // What those results will be added to or stored in, and then something else.
  Wishes wishesFor(Range rows, Range cols, const UpcomingLines& also, const UpcomingLines& lastly = {}) const {
    Wishes list;
    auto next = list.begin();
    constexpr int64_t kSize = sizeof(float);
    if (!reusesSums_) {
      const auto* sums = reinterpret_cast<const std::byte*>(sumsAt(rows.begin) + cols.begin);
      *next++ = {sums, lengthOf(cols) * kSize, sumStride_ * kSize, lengthOf(rows)};
    }
    for (const Operand& operand : sweep_.operands) {
      const Dims& strides = operand.layout.strides;
      if (!finishes_ || next == list.end() - 3 || !operand || strides[2] != 1 || strides[1] == 0) continue;
      *next++ = {cornerOf(operand, rows.begin, cols.begin), operand.bytesOf(lengthOf(cols)),
                 operand.bytesOf(strides[1]), lengthOf(rows)};
    }
    if (also.count > 0) *next++ = also;
    *next = lastly;
    return list;
  }

  void multiply(Range band, Range rows, int64_t half, Range cols, float* sums, Fetcher& ahead) const {
    const bool narrows = finishes_ && narrowed_ != nullptr;
    loops_.multiply({band_ + (rows.begin - band.begin) * wordsOfLine(), panelsAt(half, cols.begin), lengthOf(rows),
                     lengthOf(cols), lengthOf(depth_), sums + half * halfSums_ + cols.begin, sumStride_,
                     depth_.begin > task_.depth.begin, &ahead,
                     narrows ? reinterpret_cast<Brain*>(cornerOf(*narrowed_, rows.begin, cols.begin)) : nullptr,
                     narrows ? narrowed_->layout.strides[1] : 0});
  }

  void finish(Range rows, const float* sums) {
    if (!finishes_ || !finisher_) return;
    finisher_->finish({task_.batch, rows, task_.cols}, reinterpret_cast<const std::byte*>(sums),
                      halfSums_ * static_cast<int64_t>(sizeof(float)));
  }

  // It packs the right factor a chunk at a time, and fetches the next chunk while it multiplies.
  void runFirstBand(Range band) {
    left_.pack(loops_, band, depth_, band_);
    for (int64_t half = 0; half < halves_; ++half) {
      for (Range cols = chunkAt(0); cols.begin < cols_; cols = chunkAt(cols.end)) {
        right_.pack(loops_, rowsOfRight(half, cols), depth_, panelsAt(half, cols.begin));
        Wishes list = wishesFor(band, cols,
                                cols.end < cols_     ? right_.memoryOf(rowsOfRight(half, chunkAt(cols.end)), depth_)
                                : half + 1 < halves_ ? right_.memoryOf(rowsOfRight(1, chunkAt(0)), depth_)
                                                     : memoryAfter(band));
        Fetcher ahead(list.data(), true);
        for (int64_t row = band.begin; row < band.end; row += loops_.stripRows)
          multiply(band, stripAt(row), half, cols, sumsAt(row), ahead);
      }
    }
    finish(band, sums_);
  }

  // Each strip fetches its share of the next band and of the next block.
  void runBand(Range band) {
    left_.pack(loops_, band, depth_, band_);
    UpcomingLines later = memoryAfter(band);
    for (int64_t row = band.begin; row < band.end; row += loops_.stripRows) {
      Wishes list = wishesFor(stripAt(row), {0, cols_}, takeShare(later, ceilDiv(band.end - row, loops_.stripRows)),
                              takeShare(nextBlock_, ceilDiv(task_.rows.end - row, loops_.stripRows)));
      // With few columns or depths, memory sets the pace.
      Fetcher ahead(list.data(), std::min(cols_, lengthOf(depth_)) <= 2 * kPiece);
      float* sums = reusesSums_ ? sums_ : sumsAt(row);
      for (int64_t half = 0; half < halves_; ++half) multiply(band, stripAt(row), half, {0, cols_}, sums, ahead);
      finish(stripAt(row), sums);
    }
  }

  const Sweep& sweep_;
  const Gemm& gemm_;
  const BrainLoops& loops_;
  const Task& task_;
  const int64_t halves_;
  const int64_t cols_;
  const int64_t block_;
  const BrainFactor left_;
  const BrainFactor right_;
  uint32_t* const band_;
  const int64_t halfWords_;
  uint32_t* const panels_;
  const bool reusesSums_;  // they are finished at once, and later rows take their memory
  const int64_t halfSums_;
  float* sums_ = nullptr;
  int64_t sumStride_ = cols_;
  const Operand* narrowed_ = nullptr;
  std::optional<Epilogue::Finisher> finisher_;
  Range depth_;
  UpcomingLines nextBlock_;  // what is left to fetch of it
  bool finishes_ = false;    // this block of the depth ends with an epilogue
};

}  // namespace

void runBrainTask(const Simd& simd, const Kernel& kernel, const BrainLoops& loops, const Epilogue& epilogue,
                  const Task& task, Workspace& space) {
  BrainWorker(simd, kernel, loops, epilogue, task, space).run();
}

}  // namespace scoria::cpu
