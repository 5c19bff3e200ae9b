// Cuts a GEMM into tasks that share nothing.
#include "cpu/brain_product.h"
#include "cpu/byte_product.h"
#include "cpu/convolution.h"
#include "cpu/product.h"
#include "cpu/team.h"
#include "cpu/tiny_products.h"
#include "cpu/winograd.h"

namespace scoria::cpu {
namespace {

constexpr int64_t kMostTaskRows = 1024;

// Cuts a task into a grid. Finer cuts share work better, but each row of the grid packs b again.
class Grid {
 public:
  // The task is that share of the whole kernel's work.
  Grid(const Product& product, const Task& whole, double share, int64_t threads)
      : method(product.methodFor(whole)), whole_(whole) {
    constexpr double kLeastWork = 1 << 19;  // that is worth waking a thread for
    const int64_t height = lengthOf(whole.rows), width = lengthOf(whole.cols), step = product.colStep(method);
    const double worthwhile = threads == 1 ? 1 : static_cast<double>(product.halves) * workOf(whole) / kLeastWork;
    const auto needed = static_cast<int64_t>(std::min(share * static_cast<double>(threads) + 0.99, worthwhile));
    const auto wanted =
        static_cast<int64_t>(std::min(share * static_cast<double>(threads) * (isThin(method) ? 2 : 4), worthwhile));
    const bool cutsRows = method == Method::Panels || method == Method::Vector;

    across_ = ceilDiv(width, product.blockCols(whole));
    int64_t down = ceilDiv(height, kMostTaskRows);
    while (across_ * down < std::max(needed, wanted)) {
      const bool few = across_ * down < needed;
      if (few && width / across_ >= std::max<int64_t>(height / down, 256)) across_ *= 2;
      else if (cutsRows && height / down >= (few ? 96 : 384)) down *= 2;
      else if (width / across_ >= (few || method == Method::Dots ? 2 * step : 256)) across_ *= 2;
      else if (cutsRows && few && height / down >= 2 * kStripRows) down *= 2;
      else break;
    }
    rows_ = roundUp(ceilDiv(height, down), kStripRows);
    cols_ = roundUp(ceilDiv(width, across_), step);
    across_ = ceilDiv(width, cols_);
    count = across_ * ceilDiv(height, rows_);
  }

  Task piece(int64_t index) const {
    Task task = whole_;
    if (count == 1) return task;
    const int64_t row = task.rows.begin + index / across_ * rows_;
    const int64_t col = index % across_ * cols_;
    task.rows = {row, std::min(row + rows_, task.rows.end)};
    task.cols = {col, std::min(col + cols_, task.cols.end)};
    return task;
  }

  const Method method;
  int64_t count;

 private:
  Task whole_;
  int64_t rows_;
  int64_t cols_;
  int64_t across_;
};

// Into how many parts a long depth under a small result is cut. The number of threads has no say in it.
int64_t depthPartsOf(const Product& product, const Task& whole, int64_t batches) {
  const int64_t rows = lengthOf(whole.rows), cols = product.halves * lengthOf(whole.cols),
                depth = lengthOf(whole.depth);
  if (batches > 1 || rows * cols > (1 << 16) || cols > 1024 || depth < 4 * std::max(rows, cols)) return 1;
  const int64_t least = product.methodFor(whole) == Method::Dots ? 1 << 14 : 512;
  return std::clamp<int64_t>(depth / least, 1, std::max<int64_t>((1 << 20) / (rows * cols), 1) / 2);
}

void runInDepthParts(const Machine& machine, const Product& product, const Task& whole, int64_t parts, DType type) {
  const int64_t rows = lengthOf(whole.rows), cols = lengthOf(whole.cols), halfBytes = rows * cols * product.size;
  const int64_t bytes = product.halves * halfBytes;
  const int64_t length = roundUp(ceilDiv(lengthOf(whole.depth), parts), 16);
  parts = ceilDiv(lengthOf(whole.depth), length);
  const Lease partials(machine.scratch, parts * bytes);
  auto* sums = reinterpret_cast<std::byte*>(partials.address);
  const Method method = product.methodFor(whole);
  machine.pool.forEach(parts, [&](int64_t part, Workspace& space) {
    Task task = whole;
    task.depth = {part * length, std::min((part + 1) * length, whole.depth.end)};
    product.run(task, method, space, sums + part * bytes);
  });

  const Primitive add = machine.simd.primitive(Code::Add, type);
  machine.pool.forRanges(rows, parts * cols, [&](int64_t begin, int64_t end, Workspace& space) {
    std::byte* first = sums + begin * cols * product.size;
    for (int64_t gap = 1; gap < parts; gap *= 2) {
      for (int64_t part = 0; part + gap < parts; part += 2 * gap) {
        for (std::byte* to = first + part * bytes; to < first + (part + 1) * bytes; to += halfBytes)
          add(to, to, to + gap * bytes, nullptr, (end - begin) * cols);
      }
    }
    Epilogue::Finisher(product.epilogue, space).finish({0, {begin, end}, whole.cols}, first, halfBytes);
  });
}

void runGroups(const Machine& machine, const Product& product, const std::vector<Task>& groups) {
  double total = 0;
  for (const Task& group : groups) total += workOf(group);
  std::vector<std::pair<Task, Method>> tasks;
  for (const Task& group : groups) {
    const Grid grid(product, group, workOf(group) / total, machine.pool.threads());
    for (int64_t i = 0; i < grid.count; ++i) tasks.emplace_back(grid.piece(i), grid.method);
  }
  // A thread takes a run of tasks, so that it knows its next. Runs shrink toward the end, to share the work evenly.
  std::vector<size_t> starts;
  double left = 0, room = 0;
  for (const auto& [task, method] : tasks) left += workOf(task);
  for (size_t i = 0; i < tasks.size(); ++i) {
    const double work = workOf(tasks[i].first);
    if (work > room) {
      starts.push_back(i);
      room = left / (2.0 * machine.pool.threads());
    } else {
      tasks[i - 1].first.next = &tasks[i].first;
    }
    room -= work;
    left -= work;
  }
  starts.push_back(tasks.size());
  machine.pool.forEach(std::ssize(starts) - 1, [&](int64_t run, Workspace& space) {
    for (size_t i = starts[run]; i < starts[run + 1]; ++i, space.rewind())
      product.run(tasks[i].first, tasks[i].second, space);
  });
}

void runProduct(const Machine& machine, const Kernel& kernel) {
  const Product product(machine, kernel);
  const auto& family = std::get<Gemm>(kernel.family);
  if (family.grouping != Grouping::None) return runGroups(machine, product, listGroups(kernel, family));

  const bool plain = !family.steady && !family.right.isEncoded();
  if (plain && areTinyProducts(kernel)) return runTinyProducts(machine, kernel, product.epilogue);
  if (plain && suitsWinograd(kernel)) return runWinograd(machine, kernel, product);

  const Dims& shape = kernel.sweep.shape;
  const Task whole{{0, {0, shape[1]}, {0, shape[2]}}, 0, {0, family.a.depth.count()}};
  if (const int64_t parts = depthPartsOf(product, whole, shape[0]); parts > 1 && !family.steady) {
    return runInDepthParts(machine, product, whole, parts, computeType(family.left.dtype));
  }
  const Grid grid(product, whole, 1 / static_cast<double>(shape[0]), machine.pool.threads());
  const auto cost = static_cast<int64_t>(std::min(workOf(whole) / static_cast<double>(grid.count), 1e12)) / 16;
  machine.pool.forRanges(shape[0] * grid.count, cost, [&](int64_t begin, int64_t end, Workspace& space) {
    for (int64_t i = begin; i < end; ++i, space.rewind()) {
      Task task = grid.piece(i % grid.count);
      task.batch = task.bBatch = i / grid.count;
      product.run(task, grid.method, space);
    }
  });
}

}  // namespace

void run(const Machine& machine, const Kernel& kernel, const Gemm& family) {
  if (runAsStencil(machine, kernel)) return;
  if (runBrainProduct(machine, kernel)) return;
  if (family.right.dtype == DType::I8 && family.left.dtype != DType::I8) return runByteProduct(machine, kernel);
  if (const auto* kernels = roundedKernelsFor(machine.simd, kernel); kernels && Team(kernel, *kernels).run(machine))
    return;
  if (family.right.format == Format::BF16) {
    Kernel plain = kernel;
    Operand& weights = std::get<Gemm>(plain.family).right;
    weights.format = Format::Dense;
    weights.dtype = DType::BF16;
    return runProduct(machine, plain);
  }
  if (suitsConvolution(kernel)) return runConvolution(machine, kernel);
  runProduct(machine, kernel);
}

}  // namespace scoria::cpu
