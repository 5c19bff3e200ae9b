// Each task packs a block of b into the second-level cache and runs strips of a past it. Tasks share nothing.
#include <optional>

#include "cpu/evaluator.h"
#include "cpu/kernels.h"

namespace scoria::cpu {
namespace {

// The depth summed in registers. It fixes the order of every sum, so it is the same on every machine.
constexpr int64_t kDepthBlock = 256;
// Rows of a that are packed together, so that a transposed a is read in whole cache lines.
constexpr int64_t kPackedRows = 8 * kStripRows;
constexpr int64_t kMostTaskRows = 1024;

// A rectangle of one batch of the result.
struct Task {
  int64_t batch;
  int64_t bBatch;
  Range rows;
  Range cols;
  Range depth;
};

int64_t lengthOf(Range range) { return range.end - range.begin; }

void listOffsets(const Layout& axes, int64_t first, int64_t count, int64_t* out) {
  const int64_t inner = axes.shape.back();
  const int64_t stride = axes.strides.back();
  while (count > 0) {
    const int64_t base = axes.locate(first);
    const int64_t run = std::min(count, inner - first % inner);
    for (int64_t i = 0; i < run; ++i) *out++ = base + i * stride;
    first += run;
    count -= run;
  }
}

// Where the sweep only stores the product, unconverted and in dense rows, tiles go straight there.
const Operand* directTarget(const Sweep& sweep) {
  const auto& code = sweep.program.code;
  if (code.size() != 2 || code[0].code != Code::Product || code[1].code != Code::Store) return nullptr;
  const Operand& target = sweep.operands[code[1].slot];
  return target.dtype == computeType(target.dtype) && (target.layout.strides[2] == 1 || sweep.shape[2] == 1) ? &target
                                                                                                             : nullptr;
}

class Product {
 public:
  Product(const Machine& machine, const Kernel& kernel, const Gemm& gemm)
      : kernel_(kernel),
        gemm_(gemm),
        dtype_(kernel.operands[0].dtype),
        size_(sizeOf(computeType(dtype_))),
        multiplier_(machine.simd.multiplier(computeType(dtype_))),
        transfer_(machine.simd.transfer(dtype_)),
        bTransfer_(machine.simd.transfer(kernel.operands[1].dtype)),
        direct_(gemm.diagonal ? nullptr : directTarget(kernel.sweep)),
        aInPlace_(dtype_ == computeType(dtype_) && gemm.a.outer.rank() == 1 && gemm.a.depth.rank() == 1 &&
                  gemm.a.depth.strides[0] == 1) {
    if (direct_ == nullptr) epilogue_.emplace(machine.simd, kernel.sweep, TileAxes{1, 2});
    const int64_t depth = std::clamp<int64_t>(gemm.a.depth.count(), kDepthBlock / 2, kDepthBlock);
    const int64_t fitting = std::min<int64_t>(machine.level2Bytes / 2 / (depth * size_), 1024);
    const int64_t cols = kernel.sweep.shape[2];
    blockCols_ = roundUp(ceilDiv(cols, ceilDiv(cols, fitting)), multiplier_.panelWidth);
  }

  int64_t blockCols() const { return blockCols_; }
  int64_t panelWidth() const { return multiplier_.panelWidth; }

  void run(const Task& task, Workspace& space) const {
    const int64_t cols = lengthOf(task.cols);
    const int64_t mostDepth = std::min(lengthOf(task.depth), kDepthBlock);
    // The odd line keeps panels from sharing cache sets.
    const int64_t panelPitch = mostDepth * multiplier_.panelWidth + kCacheLine / size_;
    auto* across = space.take<int64_t>(std::max(cols, kPackedRows));
    auto* along = space.take<int64_t>(kDepthBlock);
    std::byte* packedA = space.take(kPackedRows * kDepthBlock * size_);
    std::byte* packedB = space.take(ceilDiv(cols, multiplier_.panelWidth) * panelPitch * size_);

    // Sums wait here for the epilogue. With one depth block, every strip can use the same rows.
    const bool oneBlock = lengthOf(task.depth) <= kDepthBlock;
    std::optional<Evaluator> evaluator;
    std::byte* sums = nullptr;
    if (epilogue_) {
      sums = space.take((oneBlock ? kStripRows : lengthOf(task.rows)) * cols * size_);
      evaluator.emplace(*epilogue_, space);
    }

    const std::byte* a = dataOf(kernel_.operands[0]) + gemm_.a.batch.locate(task.batch) * sizeOf(dtype_);
    const std::byte* b = dataOf(kernel_.operands[1]) + gemm_.b.batch.locate(task.bBatch) * sizeOf(kernel_.operands[1].dtype);
    int64_t k = task.depth.begin;
    do {
      const int64_t depth = std::min(kDepthBlock, task.depth.end - k);
      if (depth > 0) {
        listOffsets(gemm_.b.outer, task.cols.begin, cols, across);
        listOffsets(gemm_.b.depth, k, depth, along);
        bTransfer_.pack({b, across, cols, along, depth, packedB, multiplier_.panelWidth, panelPitch});
        if (!aInPlace_) listOffsets(gemm_.a.depth, k, depth, along);
      }
      Strip strip{.b = packedB, .panelPitch = panelPitch, .cols = cols, .depth = depth, .accumulate = k > task.depth.begin};
      for (int64_t row = task.rows.begin; row < task.rows.end; row += kStripRows) {
        const int64_t done = row - task.rows.begin;
        strip.rows = std::min(kStripRows, task.rows.end - row);
        if (aInPlace_) {
          strip.aRowStride = gemm_.a.outer.strides[0];
          strip.aDepthStride = 1;
          strip.a = a + (row * strip.aRowStride + k) * size_;
        } else {
          if (done % kPackedRows == 0 && depth > 0) {
            const int64_t rows = std::min(kPackedRows, task.rows.end - row);
            listOffsets(gemm_.a.outer, row, rows, across);
            transfer_.pack({a, across, rows, along, depth, packedA, kStripRows, depth * kStripRows});
          }
          strip.aRowStride = 1;
          strip.aDepthStride = kStripRows;
          strip.a = packedA + done % kPackedRows * depth * size_;
        }
        if (direct_ != nullptr) {
          const Dims& strides = direct_->layout.strides;
          strip.c = dataOf(*direct_) + (task.batch * strides[0] + row * strides[1] + task.cols.begin) * size_;
          strip.cRowStride = strides[1];
        } else {
          strip.c = sums + (oneBlock ? 0 : done) * cols * size_;
          strip.cRowStride = cols;
        }
        multiplier_.multiply(strip);
        if (evaluator && k + depth == task.depth.end) finish(*evaluator, strip, {task.batch, row, task.cols.begin});
      }
      k += depth;
    } while (k < task.depth.end);
  }

 private:
  // Runs the epilogue on a strip that is still in the first-level cache.
  void finish(Evaluator& evaluator, const Strip& strip, const Dims& corner) const {
    const int64_t tileCols = std::min(strip.cols, epilogue_->capacity);
    const int64_t tileRows = strip.cols >= 128 ? 1 : epilogue_->capacity / tileCols;
    for (int64_t row = 0; row < strip.rows; row += tileRows) {
      for (int64_t col = 0; col < strip.cols; col += tileCols) {
        const Dims origin{corner[0], corner[1] + row, corner[2] + col};
        const int64_t rows = std::min(tileRows, strip.rows - row);
        const int64_t cols = std::min(tileCols, strip.cols - col);
        const void* result =
            evaluator.run(origin, rows, cols, static_cast<std::byte*>(strip.c) + (row * strip.cols + col) * size_);
        if (gemm_.diagonal) storeDiagonal(static_cast<const std::byte*>(result), origin, rows, cols);
      }
    }
  }

  void storeDiagonal(const std::byte* tile, const Dims& origin, int64_t rows, int64_t cols) const {
    const Operand& diagonal = kernel_.operands.back();
    for (int64_t i = std::max(origin[1], origin[2]); i < std::min(origin[1] + rows, origin[2] + cols); ++i) {
      void* to = dataOf(diagonal) + i * diagonal.layout.strides[0] * sizeOf(diagonal.dtype);
      transfer_.store({to, 0, 1, 1, 1}, tile + ((i - origin[1]) * cols + i - origin[2]) * size_);
    }
  }

  const Kernel& kernel_;
  const Gemm& gemm_;
  DType dtype_;
  int64_t size_;
  Multiplier multiplier_;
  Transfer transfer_;
  Transfer bTransfer_;  // b may be narrower than a
  const Operand* direct_;
  bool aInPlace_;
  std::optional<Script> epilogue_;
  int64_t blockCols_;
};

// One whole-width task for each group, the largest first.
std::vector<Task> listGroups(const Kernel& kernel, const Gemm& gemm) {
  const Dims& shape = kernel.sweep.shape;
  const bool byRows = gemm.grouping == Grouping::Rows;
  const int64_t groups = byRows ? gemm.b.batch.count() : shape[0];
  const int64_t limit = byRows ? shape[1] : gemm.a.depth.count();
  const auto* offsets = dataOf<const int32_t>(kernel.operands[2]);
  const Range cols{0, shape[2]};

  std::vector<Task> tasks;
  int64_t begin = std::clamp<int64_t>(offsets[0], 0, limit);
  if (byRows) tasks.push_back({0, 0, {0, begin}, cols, {}});
  for (int64_t group = 0; group < groups; ++group) {
    const int64_t end = std::clamp<int64_t>(offsets[group + 1], begin, limit);
    if (byRows) tasks.push_back({0, group, {begin, end}, cols, {0, gemm.a.depth.count()}});
    else tasks.push_back({group, group, {0, shape[1]}, cols, {begin, end}});
    begin = end;
  }
  if (byRows) tasks.push_back({0, 0, {begin, limit}, cols, {}});
  std::erase_if(tasks, [](const Task& task) { return lengthOf(task.rows) == 0; });
  std::ranges::sort(tasks, std::greater(), [](const Task& task) { return lengthOf(task.rows) * lengthOf(task.depth); });
  return tasks;
}

// Cuts a task into a grid. Finer cuts share work better, but each row of the grid packs b again.
struct Grid {
  int64_t rows;
  int64_t cols;
  int64_t across;
  int64_t count;

  Grid(const Product& product, const Task& whole, int64_t wanted, int64_t threads) {
    const int64_t height = lengthOf(whole.rows);
    const int64_t width = lengthOf(whole.cols);
    across = ceilDiv(width, product.blockCols());
    int64_t down = ceilDiv(height, kMostTaskRows);
    while (across * down < wanted) {
      const bool few = across * down < threads;
      if (height / down >= (few ? 96 : 384)) down *= 2;
      else if (width / across >= (few ? 2 * product.panelWidth() : 256)) across *= 2;
      else if (few && height / down >= 2 * kStripRows) down *= 2;
      else break;
    }
    rows = roundUp(ceilDiv(height, down), kStripRows);
    cols = roundUp(ceilDiv(width, across), product.panelWidth());
    across = ceilDiv(width, cols);
    count = across * ceilDiv(height, rows);
  }

  Task piece(Task task, int64_t index) const {
    const int64_t row = task.rows.begin + index / across * rows;
    const int64_t col = index % across * cols;
    task.rows = {row, std::min(row + rows, task.rows.end)};
    task.cols = {col, std::min(col + cols, task.cols.end)};
    return task;
  }
};

double workOf(const Task& task) {
  return static_cast<double>(lengthOf(task.rows) * lengthOf(task.cols)) * static_cast<double>(lengthOf(task.depth) + 16);
}

}  // namespace

void run(const Machine& machine, const Kernel& kernel, const Gemm& family) {
  const Product product(machine, kernel, family);
  const Dims& shape = kernel.sweep.shape;
  const int64_t threads = machine.pool.threads();
  // Multiply-adds that are worth waking a thread for.
  constexpr double kLeastWork = 1 << 18;
  const auto gridFor = [&](const Task& task, double total) {
    const double work = workOf(task);
    const auto share = static_cast<int64_t>(work / total * static_cast<double>(threads) + 0.99);
    const int64_t wanted = threads == 1 ? 1 : static_cast<int64_t>(std::min(work / total * 4 * threads, work / kLeastWork));
    return Grid(product, task, wanted, share);
  };

  if (family.grouping == Grouping::None) {
    const Task whole{0, 0, {0, shape[1]}, {0, shape[2]}, {0, family.a.depth.count()}};
    const Grid grid = gridFor(whole, workOf(whole) * static_cast<double>(shape[0]));
    const auto cost = static_cast<int64_t>(std::min(workOf(whole) / static_cast<double>(grid.count), 1e12)) / 16;
    machine.pool.forRanges(shape[0] * grid.count, cost, [&](int64_t begin, int64_t end, Workspace& space) {
      for (int64_t i = begin; i < end; ++i, space.rewind()) {
        Task task = grid.piece(whole, i % grid.count);
        task.batch = task.bBatch = i / grid.count;
        product.run(task, space);
      }
    });
    return;
  }

  const std::vector<Task> groups = listGroups(kernel, family);
  double total = 0;
  for (const Task& group : groups) total += workOf(group);
  std::vector<Task> tasks;
  for (const Task& group : groups) {
    const Grid grid = gridFor(group, total);
    for (int64_t i = 0; i < grid.count; ++i) tasks.push_back(grid.piece(group, i));
  }
  machine.pool.forEach(std::ssize(tasks), [&](int64_t i, Workspace& space) { product.run(tasks[i], space); });
}

}  // namespace scoria::cpu
