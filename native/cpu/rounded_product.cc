// Multiplies rounded rows by quantised weights, and shares the work among threads.
#include <utility>

#include "cpu/left_rows.h"
#include "cpu/quantized_product.h"
#include "cpu/simd/quantized.h"
#include "cpu/task.h"

namespace scoria::cpu {
namespace {

// Up to here, unpacking the weights again for each row costs less than storing them.
constexpr int64_t kMostDotRows = 2;
// Columns are shared out in units of this many: two panels of the widest vectors.
constexpr int64_t kUnit = 32;
// The sums that go through the epilogue together.
constexpr int64_t kFinishedSums = 4096;

class RoundedProduct {
 public:
  RoundedProduct(const Machine& machine, const Kernel& kernel, const QuantizedKernels& kernels, const LeftRows& left,
                 const std::byte* rounded)
      : gemm_(std::get<Gemm>(kernel.family)),
        kernels_(kernels),
        left_(left),
        rounded_(rounded),
        epilogue_(machine.simd, kernel, gemm_),
        width_(kernel.sweep.shape[2]),
        halves_(gemm_.paired ? 2 : 1),
        pieces_(left.depth() / kPiece),
        panelBytes_(pieces_ * kernels.pieceBytes),
        rowBytes_(gemm_.right.bytesOf(left.depth())),
        stride_(gemm_.right.bytesOf(gemm_.b.outer.strides[0])),
        blocks_(left.depth() / blockOf(gemm_.right.format).length),
        blockCols_(
            std::clamp<int64_t>(machine.level2Bytes / 4 / (halves_ * panelBytes_) * kernels.lanes / kUnit, 1, 16) *
            kUnit) {}

  // One thread's part.
  class Worker {
   public:
    Worker(const RoundedProduct& product, Workspace& space)
        : p_(product), space_(space), finisher_(product.epilogue_, space), sums_(space.take<float>(2 * kHalfSums)) {}

    // `next` is the task that this thread will do afterwards, if it has one.
    void run(Task task, const Task* next) {
      const bool thin = lengthOf(task.rows) <= kMostDotRows && p_.kernels_.dot != nullptr;
      const int64_t most = thin ? kFinishedSums / kMostDotRows : p_.blockCols_;
      const Range cols = task.cols;
      const int64_t step = roundUp(ceilDiv(lengthOf(cols), ceilDiv(lengthOf(cols), most)), kUnit);
      for (int64_t col = cols.begin; col < cols.end; col += step) {
        task.cols = {col, std::min(col + step, cols.end)};
        Task coming = task;
        coming.cols = {task.cols.end, std::min(task.cols.end + step, cols.end)};
        task.next = task.cols.end < cols.end ? &coming : next;
        if (lengthOf(task.depth) == 0) finishZeros(task);
        else if (thin) runDots(task);
        else runPanels(task);
      }
    }

   private:
    static constexpr int64_t kHalfSums = kFinishedSums + kMostRoundedRows * 16 * kUnit;

    // The rows of one panel. Those of a last one that is not full are copied, and followed by zeros.
    BlockRows rowsAt(const Task& task, int64_t half, int64_t col) {
      const std::byte* first = p_.weightsAt(task, half, col);
      const int64_t lanes = p_.kernels_.lanes, count = p_.width_ - col;
      if (count >= lanes) return {first, p_.stride_, p_.blocks_};
      if (edge_ == nullptr) edge_ = space_.take(lanes * p_.rowBytes_ + kEncodedSlack);
      std::memset(edge_, 0, lanes * p_.rowBytes_);
      for (int64_t row = 0; row < count; ++row)
        std::memcpy(edge_ + row * p_.rowBytes_, first + row * p_.stride_, p_.rowBytes_);
      return {edge_, p_.rowBytes_, p_.blocks_};
    }

    // The sums' rows have room for whole units, and the epilogue wants them dense.
    void finish(const Patch& patch) {
      const int64_t width = lengthOf(patch.cols), pitch = roundUp(width, kUnit);
      for (int64_t half = 0; half < p_.halves_ && width != pitch; ++half) {
        float* sums = sums_ + half * kHalfSums;
        for (int64_t row = 1; row < lengthOf(patch.rows); ++row)
          std::memmove(sums + row * width, sums + row * pitch, width * sizeof(float));
      }
      finisher_.finish(patch, reinterpret_cast<const std::byte*>(sums_), kHalfSums * sizeof(float));
    }

    void finishZeros(const Task& task) {
      std::fill_n(sums_, 2 * kHalfSums, 0.0F);
      for (int64_t row = task.rows.begin; row < task.rows.end; ++row) finish({task.batch, {row, row + 1}, task.cols});
    }

    void runDots(const Task& task) {
      const int64_t lanes = p_.kernels_.lanes, pitch = roundUp(lengthOf(task.cols), kUnit);
      for (int64_t half = 0; half < p_.halves_; ++half) {
        for (int64_t col = task.cols.begin; col < task.cols.end; col += lanes) {
          const BlockRows rows = rowsAt(task, half, col);
          const std::byte* ahead = col + lanes < task.cols.end ? p_.weightsAt(task, half, col + lanes)
                                   : half + 1 < p_.halves_     ? p_.weightsAt(task, 1, task.cols.begin)
                                   : task.next != nullptr      ? p_.weightsAt(*task.next, 0, task.next->cols.begin)
                                                               : rows.first;
          float* sums = sums_ + half * kHalfSums + col - task.cols.begin;
          for (int64_t row = task.rows.begin; row < task.rows.end; ++row, sums += pitch)
            p_.kernels_.dot(sums, rows, p_.roundedRow(task.batch, row), ahead);
        }
      }
      finish(task);
    }

    void runPanels(const Task& task) {
      const QuantizedKernels& kernels = p_.kernels_;
      const int64_t pitch = roundUp(lengthOf(task.cols), kUnit), count = pitch / kernels.lanes;
      if (panels_ == nullptr) {
        panels_ = space_.take(p_.halves_ * p_.blockCols_ / kernels.lanes * p_.panelBytes_);
        scratch_ = space_.take(kernels.tallStrips.rows * p_.pieces_ * kernels.roundedBytes);
      }
      for (int64_t panel = 0; panel < p_.halves_ * count; ++panel) {
        kernels.unpack(panels_ + panel * p_.panelBytes_,
                       rowsAt(task, panel / count, task.cols.begin + panel % count * kernels.lanes));
      }

      // Unpacking would wait for memory, so the strips fetch the next task's weights.
      std::array<Upcoming, 2> ahead;
      for (int64_t half = 0; half < p_.halves_ && task.next != nullptr && p_.stride_ == p_.rowBytes_; ++half) {
        const std::byte* first = p_.weightsAt(*task.next, half, task.next->cols.begin);
        ahead[half] = {first, first + std::min(lengthOf(task.next->cols), p_.blockCols_) * p_.stride_};
      }

      RoundedStrip strip{.pieces = p_.pieces_, .panelCount = count, .sumStride = pitch, .scratch = scratch_};
      int64_t unfinished = task.rows.begin;
      for (int64_t row = task.rows.begin; row < task.rows.end;) {
        // A last strip of a row or two would be slow, so the last two share their rows evenly.
        const int64_t left = task.rows.end - row;
        const QuantizedKernels::Strips& strips = left > kernels.strips.rows ? kernels.tallStrips : kernels.strips;
        strip.rowCount = left > strips.rows && left < strips.rows + 3 ? (left + 1) / 2 : std::min(left, strips.rows);
        for (int64_t i = 0; i < strip.rowCount; ++i) strip.rows[i] = p_.roundedRow(task.batch, row + i);
        for (int64_t half = 0; half < p_.halves_; ++half) {
          strip.panels = panels_ + half * count * p_.panelBytes_;
          strip.sums = sums_ + half * kHalfSums + (row - unfinished) * pitch;
          strip.ahead = &ahead[half];
          strips.multiply(strip);
        }
        row += strip.rowCount;
        if (row < task.rows.end && (row - unfinished + kernels.tallStrips.rows) * pitch <= kFinishedSums / 2) continue;
        finish({task.batch, {std::exchange(unfinished, row), row}, task.cols});
      }
    }

    const RoundedProduct& p_;
    Workspace& space_;
    Epilogue::Finisher finisher_;
    float* const sums_;
    std::byte* panels_ = nullptr;
    std::byte* scratch_ = nullptr;
    std::byte* edge_ = nullptr;
  };

 private:
  const std::byte* weightsAt(const Task& task, int64_t half, int64_t col) const {
    const Layout& batch = gemm_.b.batch;
    const int64_t start = batch.rank() == 1 ? task.bBatch * batch.strides[0] : batch.locate(task.bBatch);
    return weights_ + (start == 0 ? 0 : gemm_.right.bytesOf(start)) + (half * width_ + col) * stride_;
  }
  const std::byte* roundedRow(int64_t batch, int64_t row) const {
    return rounded_ + left_.indexOf(batch, row) * pieces_ * kernels_.roundedBytes;
  }

  const Gemm& gemm_;
  const QuantizedKernels& kernels_;
  const LeftRows& left_;
  const std::byte* const rounded_;
  const std::byte* const weights_ = dataOf(gemm_.right);
  const Epilogue epilogue_;
  const int64_t width_;
  const int64_t halves_;
  const int64_t pieces_;
  const int64_t panelBytes_;
  const int64_t rowBytes_;
  const int64_t stride_;
  const int64_t blocks_;
  const int64_t blockCols_;
};

// Whole-width tasks, with so few rows that these stay in a cache, and that there is work for every thread.
std::vector<Task> listBands(const Kernel& kernel, const Gemm& gemm, int64_t threads) {
  const Dims& shape = kernel.sweep.shape;
  std::vector<Task> groups;
  if (gemm.grouping == Grouping::Rows) groups = listGroups(kernel, gemm);
  for (int64_t batch = 0; gemm.grouping == Grouping::None && batch < shape[0]; ++batch) {
    groups.push_back({{batch, {0, shape[1]}, {0, shape[2]}}, batch, {0, gemm.a.depth.count()}});
  }
  const int64_t cuts = ceilDiv(4 * threads, std::ssize(groups) * ceilDiv(shape[2], kUnit));
  const int64_t most = std::clamp<int64_t>(roundUp(ceilDiv(shape[1], cuts), 48), 96, 576);
  if (shape[1] <= most) return groups;
  std::vector<Task> bands;
  for (Task band : groups) {
    const Range rows = band.rows;
    const int64_t step = roundUp(ceilDiv(lengthOf(rows), ceilDiv(lengthOf(rows), most)), 48);
    for (int64_t row = rows.begin; row < rows.end; row += step) {
      band.rows = {row, std::min(row + step, rows.end)};
      bands.push_back(band);
    }
  }
  return bands;
}

// Cuts the bands into runs of tasks, a run for a thread to take. They shrink toward the end, to share the work evenly.
struct Runs {
  std::vector<Task> tasks;
  std::vector<size_t> starts{0};

  Runs(const std::vector<Task>& bands, int64_t threads) {
    constexpr double kLeastWork = 1 << 19;  // that is worth taking by itself
    double left = 0, room = 0;
    for (const Task& band : bands) left += workOf(band);
    for (Task task : bands) {
      const int64_t width = task.cols.end;
      const double perColumn = workOf(task) / static_cast<double>(width);
      for (int64_t col = 0; col < width; col = task.cols.end) {
        if (room <= 0) {
          if (!tasks.empty()) starts.push_back(tasks.size());
          room = threads == 1 ? 2 * left : std::max(left / (1.5 * static_cast<double>(threads)), kLeastWork);
        }
        const auto cols = static_cast<int64_t>(std::min(room / perColumn + 1, static_cast<double>(width)));
        task.cols = {col, std::min(col + roundUp(cols, kUnit), width)};
        tasks.push_back(task);
        room -= perColumn * static_cast<double>(lengthOf(task.cols));
        left -= perColumn * static_cast<double>(lengthOf(task.cols));
      }
    }
    starts.push_back(tasks.size());
  }
};

}  // namespace

bool runRounded(const Machine& machine, const Kernel& kernel, const QuantizedKernels& kernels) {
  const Gemm& gemm = std::get<Gemm>(kernel.family);
  const LeftRows left(gemm);
  if (kernels.round == nullptr || gemm.b.depth.strides[0] != 1 || left.depth() == 0 || left.depth() % kPiece != 0)
    return false;

  const int64_t pieces = left.depth() / kPiece, rowBytes = pieces * kernels.roundedBytes;
  const Lease memory(machine.scratch, (left.count() + 1) * rowBytes);
  auto* rounded = reinterpret_cast<std::byte*>(memory.address);
  if (left.areTable()) std::memset(rounded + left.count() * rowBytes, 0, rowBytes);
  std::atomic<bool> fits = true;
  left.forEach(machine.pool, [&](int64_t index, const float* row) {
    if (!kernels.round(rounded + index * rowBytes, row, pieces, kernels.coding)) fits = false;
  });
  if (!fits) return false;

  const RoundedProduct product(machine, kernel, kernels, left, rounded);
  const Runs runs(listBands(kernel, gemm, machine.pool.threads()), machine.pool.threads());
  machine.pool.forEach(std::ssize(runs.starts) - 1, [&](int64_t run, Workspace& space) {
    RoundedProduct::Worker worker(product, space);
    const size_t end = runs.starts[run + 1];
    for (size_t i = runs.starts[run]; i < end; ++i)
      worker.run(runs.tasks[i], i + 1 < end ? &runs.tasks[i + 1] : nullptr);
  });
  return true;
}

}  // namespace scoria::cpu
