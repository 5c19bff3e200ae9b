#include "cpu/task.h"

namespace scoria::cpu {

double workOf(const Task& task) {
  return static_cast<double>((lengthOf(task.rows) + 16) * roundUp(lengthOf(task.cols), 16)) *
         static_cast<double>(lengthOf(task.depth) + 16);
}

std::vector<Task> listGroups(const Kernel& kernel, const Gemm& gemm) {
  const Dims& shape = kernel.sweep.shape;
  const bool byRows = gemm.grouping == Grouping::Rows;
  const int64_t groups = byRows ? gemm.b.batch.count() : shape[0];
  const int64_t limit = byRows ? shape[1] : gemm.a.depth.count();
  const auto offsetOf = [&](int64_t group) {
    const int32_t offset = __atomic_load_n(dataOf<const int32_t>(gemm.offsets) + group, __ATOMIC_RELAXED);
    return gemm.offsets.dtype == DType::U32 ? int64_t{static_cast<uint32_t>(offset)} : offset;
  };
  const Range cols{0, shape[2]};

  std::vector<Task> tasks;
  int64_t begin = std::clamp<int64_t>(offsetOf(0), 0, limit);
  if (byRows) tasks.push_back({{0, {0, begin}, cols}, 0, {}});
  for (int64_t group = 0; group < groups; ++group) {
    const int64_t end = std::clamp<int64_t>(offsetOf(group + 1), begin, limit);
    if (byRows) tasks.push_back({{0, {begin, end}, cols}, group, {0, gemm.a.depth.count()}});
    else tasks.push_back({{group, {0, shape[1]}, cols}, group, {begin, end}});
    begin = end;
  }
  if (byRows) tasks.push_back({{0, {begin, limit}, cols}, 0, {}});
  std::erase_if(tasks, [](const Task& task) { return lengthOf(task.rows) == 0; });
  std::ranges::sort(tasks, std::greater(), workOf);
  return tasks;
}

}  // namespace scoria::cpu
