// A task packs a block of the right factor into the second-level cache, and runs bands of the left past it. Packing
// rounds, so a weight is read as it is stored, and no copy of it outlives the task.
#include "cpu/brain_product.h"

#include <optional>

#include "cpu/decode.h"
#include "cpu/side.h"
#include "cpu/task.h"

namespace scoria::cpu {
namespace {

constexpr int64_t kBrainColumnUnit = 16;
constexpr int64_t kMostBrainRows = 1056;
constexpr int64_t kMostBrainCols = 1024;

// Even blocks of whole pieces. They depend on the depth alone, since they decide the order of the sums.
int64_t brainDepthBlock(const BrainLoops& loops, int64_t depth) {
  return depth == 0 ? kPiece : roundUp(ceilDiv(depth, ceilDiv(depth, loops.mostDepth)), kPiece);
}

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
  BrainWorker(const Machine& machine, const Kernel& kernel, const BrainLoops& loops, const Epilogue& epilogue,
              const Task& task, Workspace& space)
      : kernel_(kernel),
        gemm_(std::get<Gemm>(kernel.family)),
        loops_(loops),
        task_(task),
        halves_(gemm_.paired ? 2 : 1),
        cols_(lengthOf(task.cols)),
        block_(brainDepthBlock(loops, lengthOf(task.depth))),
        left_(dataOf(gemm_.left) + gemm_.left.bytesOf(gemm_.a.batch.locate(task.batch))),
        right_(dataOf(gemm_.right) + gemm_.right.bytesOf(gemm_.b.batch.locate(task.bBatch))),
        lines_(space.take<int64_t>(std::max({cols_, block_, loops.bandRows}))),
        band_(space.take<uint32_t>(loops.bandRows * block_ / 2)),
        halfWords_(roundUp(cols_, kBrainColumnUnit) * block_ / 2),
        panels_(space.take<uint32_t>(halves_ * halfWords_)),
        reusesSums_(epilogue.directTarget() == nullptr && lengthOf(task.depth) <= block_),
        halfSums_((reusesSums_ ? loops.stripRows : lengthOf(task.rows)) * cols_) {
    if (const Operand* direct = epilogue.directTarget()) {
      sumStride_ = direct->layout.strides[1];
      sums_ = reinterpret_cast<float*>(cornerOf(*direct, task.rows));
    } else {
      sumStride_ = cols_;
      sums_ = space.take<float>(halves_ * halfSums_);
      narrowed_ = narrowTarget(kernel);
      if (narrowed_ == nullptr) finisher_.emplace(epilogue, space);
    }
    if (!gemm_.right.isEncoded()) return;
    decoder_.emplace(machine.simd, gemm_.right.format, space);
    decoded_ = space.take<float>(kPiece * (cols_ + 2 * blockOf(gemm_.right.format).length));
  }

  void run() {
    int64_t k = task_.depth.begin;
    do {
      const Range depth{k, std::min(k + block_, task_.depth.end)};
      for (int64_t half = 0; half < halves_ && lengthOf(depth) > 0; ++half) packRight(half, depth);
      for (int64_t row = task_.rows.begin; row < task_.rows.end; row += loops_.bandRows) runBand(bandAt(row), depth);
      k += block_;
    } while (k < task_.depth.end);
  }

 private:
  static bool isAlongDepth(const Factor& factor) { return factor.depth.rank() == 1 && factor.depth.strides[0] == 1; }
  Range bandAt(int64_t row) const { return {row, std::min(row + loops_.bandRows, task_.rows.end)}; }

  BrainPacking packingOf(const Factor& factor, DType dtype, const std::byte* data, Range rows, Range depth) const {
    const bool along = isAlongDepth(factor);
    listOffsets(along ? factor.outer : factor.depth, along ? rows : depth, lines_);
    return {.data = data + (along ? depth : rows).begin * sizeOf(dtype),
            .dtype = dtype,
            .alongDepth = along,
            .lines = lines_,
            .rows = lengthOf(rows),
            .depth = lengthOf(depth),
            .pieces = ceilDiv(lengthOf(depth), kPiece)};
  }

  // Reads the pick once: another thread may be writing it.
  int64_t pickedLine(int64_t row) const {
    const int64_t pick = __atomic_load_n(dataOf<const int32_t>(gemm_.picks) + row, __ATOMIC_RELAXED);
    return pick >= 0 && pick < gemm_.left.pickExtent ? pick * gemm_.left.pickStride : kNoLine;
  }

  void packLeft(Range rows, Range depth) const {
    BrainPacking packing = packingOf(gemm_.a, gemm_.left.dtype, left_, rows, depth);
    for (int64_t i = 0; gemm_.picks && i < packing.rows; ++i) lines_[i] = pickedLine(rows.begin + i);
    packing.out = band_;
    packing.group = loops_.stripRows;
    loops_.packStrips(packing);
  }

  void packRight(int64_t half, Range depth) const {
    const int64_t shift = half * kernel_.sweep.shape[2];
    const Range cols{task_.cols.begin + shift, task_.cols.end + shift};
    uint32_t* out = panels_ + half * halfWords_;
    if (decoder_) return packDecoded(*decoder_, cols, depth, out);
    BrainPacking packing = packingOf(gemm_.b, gemm_.right.dtype, right_, cols, depth);
    packing.out = out;
    packing.group = loops_.panelCols;
    loops_.packPanels(packing);
  }

  // The blocks run along the columns, as they do for the gradient of a projection's input.
  void packDecoded(const RowDecoder& decoder, Range cols, Range depth, uint32_t* out) const {
    const BlockSize block = blockOf(gemm_.right.format);
    const int64_t first = cols.begin / block.length * block.length, length = roundUp(cols.end, block.length) - first;
    const int64_t stride = gemm_.b.depth.strides[0];
    for (int64_t i = 0; i < kPiece; ++i) lines_[i] = i * length + cols.begin - first;
    for (int64_t k = depth.begin; k < depth.end; k += kPiece) {
      const int64_t count = std::min(kPiece, depth.end - k);
      decoder.decode(decoded_, right_ + block.bytesOf(k * stride + first), block.bytesOf(stride), count, length);
      loops_.packPanels({decoded_, DType::F32, false, lines_, cols_, count, out, loops_.panelCols,
                         ceilDiv(lengthOf(depth), kPiece), (k - depth.begin) / kPiece});
    }
  }

  // What packLeft will read. It is empty if that is scattered.
  Upcoming memoryOfLeft(Range rows, Range depth) const {
    const Factor& a = gemm_.a;
    if (gemm_.picks || a.outer.rank() > 1 || a.depth.rank() > 1 || lengthOf(depth) == 0) return {};
    const int64_t size = sizeOf(gemm_.left.dtype);
    const std::byte* at = left_ + (rows.begin * a.outer.strides[0] + depth.begin * a.depth.strides[0]) * size;
    if (isAlongDepth(a)) return {at, lengthOf(depth) * size, a.outer.strides[0] * size, lengthOf(rows)};
    return {at, lengthOf(rows) * size, a.depth.strides[0] * size, lengthOf(depth)};
  }

  // Lists what the strip will add to or store, up to `last`, and returns the end of the list.
  Upcoming* listResults(Range rows, const float* sums, bool finishes, Upcoming* next, const Upcoming* last) const {
    constexpr int64_t kSize = sizeof(float);
    if (!reusesSums_)
      *next++ = {reinterpret_cast<const std::byte*>(sums), cols_ * kSize, sumStride_ * kSize, lengthOf(rows)};
    for (const Operand& operand : kernel_.sweep.operands) {
      const Dims& strides = operand.layout.strides;
      if (!finishes || next == last || !operand || strides[2] != 1 || strides[1] == 0) continue;
      *next++ = {cornerOf(operand, rows), operand.bytesOf(cols_), operand.bytesOf(strides[1]), lengthOf(rows)};
    }
    return next;
  }

  std::byte* cornerOf(const Operand& operand, Range rows) const {
    const Dims& strides = operand.layout.strides;
    return dataOf(operand) + operand.bytesOf(task_.batch * strides[0] + rows.begin * strides[1] + task_.cols.begin);
  }

  void finish(Range rows, const float* sums) {
    if (!finisher_)
      return loops_.narrow({cornerOf(*narrowed_, rows), narrowed_->layout.strides[1], 1, lengthOf(rows), cols_}, sums);
    finisher_->finish({task_.batch, rows, task_.cols}, reinterpret_cast<const std::byte*>(sums),
                      halfSums_ * static_cast<int64_t>(sizeof(float)));
  }

  void runBand(Range band, Range depth) {
    if (lengthOf(depth) > 0) packLeft(band, depth);
    const bool finishes = (finisher_ || narrowed_ != nullptr) && depth.end == task_.depth.end;
    const int64_t rowWords = roundUp(lengthOf(depth), kPiece) / 2;
    // Each strip fetches its share of the next band.
    Upcoming later = band.end < task_.rows.end ? memoryOfLeft(bandAt(band.end), depth) : Upcoming{};
    const int64_t share = ceilDiv(later.count, ceilDiv(lengthOf(band), loops_.stripRows));
    for (int64_t row = band.begin; row < band.end; row += loops_.stripRows) {
      const Range rows{row, std::min(row + loops_.stripRows, band.end)};
      float* sums = sums_ + (reusesSums_ ? 0 : row - task_.rows.begin) * sumStride_;
      std::array<Upcoming, 8> list;
      Upcoming* next = listResults(rows, sums, finishes, list.data(), &list[list.size() - 2]);
      *next = {later.at, later.bytes, later.stride, std::min(share, later.count)};
      later.at += next->count * later.stride;
      later.count -= next->count;
      Fetcher ahead(list.data());
      for (int64_t half = 0; half < halves_; ++half) {
        loops_.multiply({band_ + (row - band.begin) * rowWords, panels_ + half * halfWords_, lengthOf(rows), cols_,
                         lengthOf(depth), sums + half * halfSums_, sumStride_, depth.begin > task_.depth.begin,
                         &ahead});
      }
      if (finishes) finish(rows, sums);
    }
  }

  const Kernel& kernel_;
  const Gemm& gemm_;
  const BrainLoops& loops_;
  const Task& task_;
  const int64_t halves_;
  const int64_t cols_;
  const int64_t block_;
  const std::byte* const left_;
  const std::byte* const right_;
  int64_t* const lines_;
  uint32_t* const band_;
  const int64_t halfWords_;
  uint32_t* const panels_;
  const bool reusesSums_;  // each strip's are finished at once, and the next takes their memory
  const int64_t halfSums_;
  float* sums_;
  int64_t sumStride_;
  const Operand* narrowed_ = nullptr;
  std::optional<Epilogue::Finisher> finisher_;
  std::optional<RowDecoder> decoder_;
  float* decoded_ = nullptr;
};

// Cuts a whole-width task into a grid whose blocks fit the cache, and whose size is a multiple of `parts` if it can be.
// Each row of the grid packs the right factor again, and each column the left.
void cutBrainTask(const Machine& machine, const Gemm& gemm, const BrainLoops& loops, const Task& whole, int64_t parts,
                  std::vector<Task>& tasks) {
  const int64_t unit = std::max(kBrainColumnUnit, blockOf(gemm.right.format).length);
  const int64_t units = ceilDiv(lengthOf(whole.cols), unit), strips = ceilDiv(lengthOf(whole.rows), loops.stripRows);
  const int64_t columnBytes = (gemm.paired ? 2 : 1) * brainDepthBlock(loops, lengthOf(whole.depth)) * 2;
  const int64_t fitting = std::min(machine.level2Bytes / 2 / columnBytes, kMostBrainCols);
  int64_t across = ceilDiv(units, std::max<int64_t>(fitting / unit, 1));
  int64_t down = ceilDiv(lengthOf(whole.rows), kMostBrainRows);
  while (across * down % parts != 0 && across * down < 8 * parts) {
    const int64_t width = units * unit / (across + 1), height = lengthOf(whole.rows) / (down + 1);
    if (across < units && (width >= std::min<int64_t>(height, 2 * loops.panelCols) || down >= strips)) ++across;
    else if (down < strips) ++down;
    else break;
  }
  const auto partOf = [](Range all, int64_t step, int64_t index, int64_t count) {
    const int64_t steps = ceilDiv(lengthOf(all), step);
    return Range{all.begin + steps * index / count * step,
                 std::min(all.begin + steps * (index + 1) / count * step, all.end)};
  };
  for (int64_t i = 0; i < across * down; ++i) {
    Task& task = tasks.emplace_back(whole);
    task.rows = partOf(whole.rows, loops.stripRows, i / across, down);
    task.cols = partOf(whole.cols, unit, i % across, across);
  }
}

}  // namespace

void multiplyBrains(const Machine& machine, const Kernel& kernel, const BrainLoops& loops) {
  constexpr double kLeastWork = 1 << 20;  // that is worth waking a thread for
  const Gemm& gemm = std::get<Gemm>(kernel.family);
  const Dims& shape = kernel.sweep.shape;
  const bool grouped = gemm.grouping != Grouping::None;
  const std::vector<Task> wholes =
      grouped ? listGroups(kernel, gemm)
              : std::vector<Task>{{{0, {0, shape[1]}, {0, shape[2]}}, 0, {0, gemm.a.depth.count()}}};
  const int64_t batches = grouped ? 1 : shape[0];
  double total = 0;
  for (const Task& whole : wholes) total += workOf(whole) * static_cast<double>(batches);
  const double each = std::max(total / machine.pool.threads(), kLeastWork);
  std::vector<Task> tasks;
  for (const Task& whole : wholes) {
    const auto parts = static_cast<int64_t>(workOf(whole) / each + 0.999);
    cutBrainTask(machine, gemm, loops, whole, std::max<int64_t>(parts, 1), tasks);
  }

  const Epilogue epilogue(machine.simd, kernel, gemm);
  const auto count = std::ssize(tasks);
  const auto runTask = [&](int64_t i, Workspace& space) {
    Task task = tasks[i % count];
    if (!grouped) task.batch = task.bBatch = i / count;
    BrainWorker(machine, kernel, loops, epilogue, task, space).run();
  };
  if (batches == 1 && total > kLeastWork) return machine.pool.forEach(count, runTask);
  const auto cost = static_cast<int64_t>(std::min(total / static_cast<double>(batches * count), 1e12)) / 64;
  machine.pool.forRanges(batches * count, cost, [&](int64_t begin, int64_t end, Workspace& space) {
    for (int64_t i = begin; i < end; ++i, space.rewind()) runTask(i, space);
  });
}

}  // namespace scoria::cpu
