// One product of rounded rows by quantised weights, a block of columns at a time.
#pragma once

#include "cpu/left_rows.h"
#include "cpu/simd/quantized.h"
#include "cpu/task.h"

namespace scoria::cpu {

// Columns are shared out in units of this many: two panels of the widest vectors.
inline constexpr int64_t kColumnUnit = 32;

// Where a task's weights lie: for each half of a paired product.
using TaskWeights = std::array<ComingBytes, 2>;

class RoundedProduct {
 public:
  // `rounded` has the left rows, and a row of zeros after them if they are a table.
  RoundedProduct(const Machine& machine, const Kernel& kernel, const QuantizedKernels& kernels, const LeftRows& left,
                 const std::byte* rounded);

  // The most columns that a task of so many rows may have.
  int64_t blockCols(int64_t rows) const;
  TaskWeights weightsOf(const Task& task) const;

  // One thread's means to do tasks.
  class Worker {
   public:
    Worker(const RoundedProduct& product, Workspace& space);
    // Meanwhile it fetches the weights that come next.
    void run(const Task& task, const TaskWeights& next);

   private:
    BlockRows rowsAt(const ComingBytes& weights, const Task& task, int64_t col);
    void finish(const Patch& patch);
    void finishZeros(const Task& task);
    void runDots(const Task& task, const TaskWeights& next);
    void runPanels(const Task& task, TaskWeights next);

    const RoundedProduct& product_;
    Workspace& space_;
    Epilogue::Finisher finisher_;
    float* const sums_;
    std::byte* panels_ = nullptr;
    std::byte* scratch_ = nullptr;
    std::byte* edge_ = nullptr;
  };

 private:
  bool takesDots(int64_t rows) const;
  const std::byte* roundedRow(int64_t batch, int64_t row) const {
    return rounded_ + left_.indexOf(batch, row) * pieces_ * kernels_.roundedBytes;
  }

  const Gemm& gemm_;
  const QuantizedKernels& kernels_;
  const LeftRows& left_;
  const std::byte* const rounded_;
  const Epilogue epilogue_;
  const int64_t width_;
  const int64_t halves_;
  const int64_t pieces_;
  const int64_t panelBytes_;
  const int64_t panelCols_;  // that are unpacked together
  const std::byte* const weights_;
  const int64_t rowBytes_;
  const int64_t stride_;
  const int64_t blocks_;
};

}  // namespace scoria::cpu
