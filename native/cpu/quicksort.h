#pragma once

#include <cmath>

#include "cpu/kernels.h"

namespace scoria::cpu {

// Evenly spaced keys, sorted.
template <class Key>
std::array<Key, 255> sampleOf(const Sorter<Key>& sorter, const Key* keys, int64_t n) {
  std::array<Key, 255> sample;
  for (int64_t j = 0; j < std::ssize(sample); ++j) sample[j] = keys[n * j / std::ssize(sample)];
  sorter.sort(sample.data(), sample.size());
  return sample;
}

// Drops most keys that are not among the `wanted` least, and returns how many are left. The two arrays may trade
// places.
template <class Key>
int64_t keepLeast(const Sorter<Key>& sorter, Key*& keys, Key*& spare, int64_t n, int64_t wanted) {
  while (n >= 2 * wanted + 512) {
    const auto sample = sampleOf(sorter, keys, n);
    // Three standard deviations past the wanted share, so that a cut is seldom too short.
    const double share = static_cast<double>(wanted * std::ssize(sample)) / static_cast<double>(n);
    const int64_t below = sorter.split(spare, keys, n, sample[static_cast<size_t>(share + 3 * std::sqrt(share) + 3)]);
    if (below < wanted || below > n - n / 4) break;
    std::swap(keys, spare);
    n = below;
  }
  return n;
}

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
      const auto sample = sampleOf(sorter, keys + begin, end - begin);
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
