#include <utility>

#include "cpu/kernels.h"

namespace scoria::cpu {
namespace {

// An unsigned integer that rises in the order asked for.
template <class T>
auto keyOf(T stored, const Sort& sort) {
  const auto value = widen(stored);
  using Key = std::conditional_t<sizeof value == 4, uint32_t, uint64_t>;
  constexpr Key kSign = Key{1} << (8 * sizeof(Key) - 1);
  const Key flip = sort.descending ? ~Key{0} : 0;
  if constexpr (std::is_floating_point_v<decltype(value)>) {
    if (value != value) return sort.nanFirst ? Key{0} : ~flip;
    const auto bits = std::bit_cast<Key>(value + 0);  // -0 + 0 is +0
    return ((bits & kSign) != 0 ? ~bits : bits | kSign) ^ flip;
  } else {
    return (static_cast<Key>(value) ^ (std::is_signed_v<decltype(value)> ? kSign : 0)) ^ flip;
  }
}

template <class Key>
struct Entry {
  Key key;
  int32_t position;
  bool operator<(const Entry& other) const { return key != other.key ? key < other.key : position < other.position; }
};

// Returns whichever array holds the result.
template <class Key>
Entry<Key>* sortEntries(Entry<Key>* entries, Entry<Key>* other, int64_t n) {
  if (n < 64 * static_cast<int64_t>(sizeof(Key))) {
    std::sort(entries, entries + n);
    return entries;
  }
  std::array<std::array<uint32_t, 256>, sizeof(Key)> counts{};
  for (int64_t i = 0; i < n; ++i) {
    for (size_t byte = 0; byte < sizeof(Key); ++byte) ++counts[byte][entries[i].key >> 8 * byte & 255];
  }
  for (size_t byte = 0; byte < sizeof(Key); ++byte) {
    auto& starts = counts[byte];
    if (starts[entries[0].key >> 8 * byte & 255] == n) continue;
    uint32_t total = 0;
    for (uint32_t& start : starts) total += std::exchange(start, total);
    for (int64_t i = 0; i < n; ++i) other[starts[entries[i].key >> 8 * byte & 255]++] = entries[i];
    std::swap(entries, other);
  }
  return entries;
}

// Keeps the best so far in a heap whose top is the bar that a later element must beat.
template <class T, class Key>
void selectBest(const Simd& simd, const Sort& sort, const T* row, int64_t n, Entry<Key>* best, int64_t kept) {
  for (int32_t i = 0; i < kept; ++i) best[i] = {keyOf(row[i], sort), i};
  std::make_heap(best, best + kept);
  for (int64_t i = kept; i < n; ++i) {
    if constexpr (std::is_same_v<T, float>) {
      if (sort.descending && n > 64) i = simd.rows.findAbove(row, i, n, row[best[0].position]);
      if (i == n) break;
    }
    const Key key = keyOf(row[i], sort);
    if (key >= best[0].key) continue;
    std::pop_heap(best, best + kept);
    best[kept - 1] = {key, static_cast<int32_t>(i)};
    std::push_heap(best, best + kept);
  }
  std::sort_heap(best, best + kept);
}

template <class T>
void sortRows(const Machine& machine, const Kernel& kernel, const Sort& sort) {
  using Key = decltype(keyOf(T{}, sort));
  const Dims& shape = kernel.operands[0].layout.shape;
  const int64_t n = shape[1];
  const int64_t kept = kernel.operands[1].layout.shape[1];
  const bool few = kept <= 4 || kept * 32 <= n;
  machine.pool.forRanges(shape[0], few ? n + 64 * kept : 16 * n, [&](int64_t begin, int64_t end, Workspace& space) {
    auto* entries = space.take<Entry<Key>>(few ? kept : 2 * n);
    for (int64_t r = begin; r < end; ++r) {
      const T* row = dataOf<T>(kernel.operands[0]) + r * n;
      const Entry<Key>* sorted = entries;
      if (few) {
        selectBest(machine.simd, sort, row, n, entries, kept);
      } else {
        for (int32_t i = 0; i < n; ++i) entries[i] = {keyOf(row[i], sort), i};
        sorted = sortEntries(entries, entries + n, n);
      }
      int32_t* positions = dataOf<int32_t>(kernel.operands[1]) + r * kept;
      for (int64_t i = 0; i < kept; ++i) positions[i] = sorted[i].position;
    }
  });
}

}  // namespace

void run(const Machine& machine, const Kernel& kernel, const Sort& family) {
  visitDType(kernel.operands[0].dtype, [&]<class T>(T) { sortRows<T>(machine, kernel, family); });
}

}  // namespace scoria::cpu
