#pragma once

#include "cpu/kernels.h"

namespace scoria::cpu {

// Sorts on all threads: pivots cut the keys into runs, and each run is then one thread's. `spare` is as long as the
// keys, and `emit(first, sorted, count)` takes each finished run.
template <class Key, class Emit>
void sortInParallel(const Machine& machine, Key* keys, Key* spare, int64_t n, const Emit& emit) {
  const auto& sorter = std::get<Sorter<Key>>(machine.simd.sorters);
  constexpr int64_t kShortestRun = 1 << 14;
  std::vector<Range> runs{{0, n}};
  while (std::ssize(runs) < std::min<int64_t>(4 * (machine.pool.threads() - 1), n / kShortestRun)) {
    std::vector<Range> halves(2 * runs.size());
    machine.pool.forEach(std::ssize(runs), [&](int64_t i, Workspace&) {
      const auto [begin, end] = runs[i];
      if (begin == end) return;
      std::array<Key, 255> sample;
      for (int64_t j = 0; j < std::ssize(sample); ++j) sample[j] = keys[begin + (end - begin) * j / std::ssize(sample)];
      sorter.sort(sample.data(), sample.size());
      const int64_t middle = begin + sorter.split(spare + begin, keys + begin, end - begin, sample[sample.size() / 2]);
      halves[2 * i] = {begin, middle};
      halves[2 * i + 1] = {middle, end};
    });
    runs.swap(halves);
    std::swap(keys, spare);
  }
  machine.pool.forEach(std::ssize(runs), [&](int64_t i, Workspace&) {
    sorter.sort(keys + runs[i].begin, lengthOf(runs[i]));
    emit(runs[i].begin, keys + runs[i].begin, lengthOf(runs[i]));
  });
}

}  // namespace scoria::cpu
