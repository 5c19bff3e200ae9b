// Cuts a product in BF16 into tasks that share nothing.
#include "cpu/brain_product.h"

#include "cpu/brain_task.h"

namespace scoria::cpu {
namespace {

// A cache line of BF16.
constexpr int64_t kBrainColumnUnit = 32;
constexpr int64_t kMostBrainRows = 1056;
constexpr int64_t kMostBrainCols = 1024;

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
    // The pool gives each thread these, unless another has run out.
    if (const int64_t next = i + machine.pool.threads(); batches == 1 && next < count) task.next = &tasks[next];
    runBrainTask(machine.simd, kernel, loops, epilogue, task, space);
  };
  if (batches == 1 && total > kLeastWork) return machine.pool.forEach(count, runTask);
  const auto cost = static_cast<int64_t>(std::min(total / static_cast<double>(batches * count), 1e12)) / 64;
  machine.pool.forRanges(batches * count, cost, [&](int64_t begin, int64_t end, Workspace& space) {
    for (int64_t i = begin; i < end; ++i, space.rewind()) runTask(i, space);
  });
}

}  // namespace scoria::cpu
