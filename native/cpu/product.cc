#include "cpu/product.h"

#include "cpu/strips.h"

namespace scoria::cpu {

Product::Product(const Machine& machine, const Kernel& kernel)
    : epilogue(machine.simd, kernel, std::get<Gemm>(kernel.family)),
      size(sizeOf(computeType(std::get<Gemm>(kernel.family).left.dtype))),
      halves(std::get<Gemm>(kernel.family).paired ? 2 : 1),
      machine_(machine),
      kernel_(kernel),
      gemm_(std::get<Gemm>(kernel.family)),
      type_(computeType(std::get<Gemm>(kernel.family).left.dtype)),
      multiplier_(machine.simd.multiplier(type_)) {}

Side Product::sideOf(int index, int64_t batch) const {
  const Operand& operand = index == 0 ? gemm_.left : gemm_.right;
  const Factor& factor = index == 0 ? gemm_.a : gemm_.b;
  const int64_t start = factor.batch.rank() == 1 ? batch * factor.batch.strides[0] : factor.batch.locate(batch);
  return {factor,
          operand.dtype,
          machine_.simd.transfer(operand.dtype),
          dataOf(operand) + operand.bytesOf(start),
          index == 0 && gemm_.picks ? &gemm_ : nullptr,
          operand.format};
}

Range Product::colsOf(const Task& task, int64_t half) const {
  const int64_t shift = half * kernel_.sweep.shape[2];
  return {task.cols.begin + shift, task.cols.end + shift};
}

Method Product::methodFor(const Task& whole) const {
  if (gemm_.right.isEncoded() || (gemm_.steady && (type_ != DType::F32 || lengthOf(whole.depth) == 0)))
    return Method::Panels;
  const int64_t rows = lengthOf(whole.rows), depth = lengthOf(whole.depth);
  const int64_t cols = halves * lengthOf(whole.cols);
  if (!gemm_.steady && cols <= kMostRowsAcross && cols < rows && depth >= 32 * cols) {
    if (const Side a = sideOf(0, 0); a.isDenseInDepth() || (a.isDenseAcross() && rows >= 64)) return Method::Vector;
  }
  if (const Side b = sideOf(1, 0); !b.isDenseInDepth())
    return rows <= kMostRowsAcross && cols >= 64 && depth >= 16 && b.isDenseAcross() ? Method::Across : Method::Panels;
  const bool floats = type_ == DType::F32;
  if (rows <= (floats ? 8 : 4) && depth >= 16 * rows) return Method::Dots;
  return floats && rows <= 192 && 3 * rows <= std::min(depth, cols) ? Method::Flipped : Method::Panels;
}

int64_t Product::depthBlockOf(const Task& task) const {
  // With one strip, packing is most of the work, and it goes fastest along whole rows of b.
  const bool streams = !gemm_.steady && kernel_.sweep.shape[1] <= kStripRows && gemm_.b.outer.strides.back() == 1 &&
                       halves * kernel_.sweep.shape[2] >= 256;
  const int64_t depth = std::max<int64_t>(lengthOf(task.depth), 1);
  const int64_t most = streams ? 64 : kDepthBlock;
  return depth <= most ? depth : roundUp(ceilDiv(depth, ceilDiv(depth, most)), 16);
}

int64_t Product::blockCols(const Task& whole) const {
  const Method method = methodFor(whole);
  const int64_t depth = method == Method::Panels ? depthBlockOf(whole) : 2 * roundUp(lengthOf(whole.rows), 16);
  const int64_t fitting =
      std::min<int64_t>(machine_.level2Bytes * 3 / 8 / (halves * depth * size), isThin(method) ? 4096 : 1024);
  return std::max<int64_t>(fitting / colStep(method), 1) * colStep(method);
}

void Product::run(const Task& task, Method method, Workspace& space, std::byte* unfinished) const {
  if (method == Method::Panels) return runPanels(task, space, unfinished);
  const int64_t rows = lengthOf(task.rows), bytes = rows * lengthOf(task.cols) * size;
  std::byte* sums = unfinished != nullptr ? unfinished : space.take(halves * bytes);
  Task part = task;
  const auto sumHalves = [&](const Side& a) {
    for (int64_t half = 0; half < halves; ++half) {
      part.cols = colsOf(task, half);
      sumThin(a, part, method, space, sums + half * bytes);
    }
  };
  if (gemm_.picks) {
    std::byte* gathered = space.take(rows * lengthOf(task.depth) * size);
    sideOf(0, 0).gather(gathered, task.rows, task.depth);
    part.rows = {0, rows};
    sumHalves({gemm_.a, type_, machine_.simd.transfer(type_), gathered});
  } else {
    sumHalves(sideOf(0, task.batch));
  }
  if (unfinished == nullptr) Epilogue::Finisher(epilogue, space).finish(task, sums, bytes);
}

// What the task packs first. It is empty if that is scattered.
std::span<const std::byte> Product::memoryOfB(const Task& task, int64_t half) const {
  const Side b = sideOf(1, task.bBatch);
  const Range cols = colsOf(task, half);
  const int64_t depth = std::min(lengthOf(task.depth), depthBlockOf(task));
  if (depth == 0 || b.format != Format::Dense || b.factor.outer.rank() > 1 || b.factor.depth.rank() > 1) return {};
  const std::byte* first = b.at(cols.begin, task.depth.begin);
  const int64_t bytes = b.at(cols.end - 1, task.depth.begin + depth - 1) - first;
  if (bytes < 0 || bytes > lengthOf(cols) * depth * sizeOf(b.dtype)) return {};
  return {first, static_cast<size_t>(bytes)};
}

void Product::runPanels(const Task& task, Workspace& space, std::byte* unfinished) const {
  const int64_t block = depthBlockOf(task);
  const std::array cols{colsOf(task, 0), colsOf(task, 1)};
  Strips strips(machine_.simd, multiplier_, sideOf(0, task.batch), sideOf(1, task.bBatch),
                std::span(cols).first(halves), block, space);

  std::byte* sums = unfinished;
  int64_t rowStride = lengthOf(task.cols);
  // With one block of depth, a strip's sums are finished at once, and the next strip reuses their memory.
  bool reused = false;
  std::optional<Epilogue::Finisher> finisher;
  if (const Operand* direct = epilogue.directTarget(); direct != nullptr && sums == nullptr) {
    rowStride = direct->layout.strides[1];
    sums = dataOf(*direct) +
           (task.batch * direct->layout.strides[0] + task.rows.begin * rowStride + task.cols.begin) * size;
  } else if (sums == nullptr) {
    reused = lengthOf(task.depth) <= block;
    finisher.emplace(epilogue, space);
  }
  const int64_t halfBytes = (reused ? kStripRows : lengthOf(task.rows)) * rowStride * size;
  if (finisher) sums = space.take(halves * halfBytes);

  // Packing only waits for memory, so each strip fetches its share of what the next task will pack.
  std::array<std::span<const std::byte>, 2> coming;
  for (int64_t half = 0; task.next != nullptr && half < halves; ++half) coming[half] = memoryOfB(*task.next, half);
  const int64_t helpings = ceilDiv(ceilDiv(std::ssize(coming[0]), kHelping), ceilDiv(lengthOf(task.rows), kStripRows));

  forDepthBlocks(task.depth, block, [&](Range depth) {
    const bool finishes = finisher && depth.end == task.depth.end;
    strips.begin(task.rows, depth, depth.begin > task.depth.begin);
    for (int64_t row = task.rows.begin; row < task.rows.end; row += kStripRows) {
      const Patch strip{task.batch, {row, std::min(row + kStripRows, task.rows.end)}, task.cols};
      std::byte* to = sums + (reused ? 0 : row - task.rows.begin) * rowStride * size;
      strips.multiply(strip.rows, to, rowStride, halfBytes, [&](Lookahead* next, const Lookahead* last) {
        if (!reused && strip.rows.end < task.rows.end) {
          *next++ = {to + kStripRows * rowStride * size, rowStride * size, kCacheLine,
                     ceilDiv(lengthOf(task.cols) * size, kCacheLine)};
        }
        if (finishes) next = epilogue.listMemory(strip, next, last);
        for (std::span<const std::byte>& memory : coming) {
          if (memory.empty() || next == last || depth.end < task.depth.end) break;
          *next++ = {memory.data(), kCacheLine, kHelping, helpings};
          memory = memory.subspan(std::min<size_t>(helpings * kHelping, memory.size()));
        }
        return next;
      });
      if (finishes) finisher->finish(strip, to, halfBytes);
    }
  });
}

}  // namespace scoria::cpu
