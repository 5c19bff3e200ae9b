// Stable radix sorts of unsigned keys, bare or with their positions.
#pragma once

#include <bit>
#include <utility>

#include "cpu/thread_pool.h"

namespace scoria::cpu::radix {

template <class Key>
struct Entry {
  Key key;
  int32_t position;
  bool operator<(const Entry& other) const { return key != other.key ? key < other.key : position < other.position; }
};

template <class Item>
auto keyIn(const Item& item) {
  if constexpr (std::is_integral_v<Item>) return item;
  else return item.key;
}

inline constexpr int kWidestDigit = 11;
using Counts = std::array<uint32_t, 1 << kWidestDigit>;

// Turns counts into the places where their runs start.
inline void accumulate(uint32_t* counts, int64_t n) {
  uint32_t total = 0;
  for (int64_t i = 0; i < n; ++i) total += std::exchange(counts[i], total);
}

template <class Item>
void sortByInsertion(Item* items, int64_t n) {
  for (int64_t i = 1; i < n; ++i) {
    const Item item = items[i];
    int64_t at = i;
    for (; at > 0 && keyIn(item) < keyIn(items[at - 1]); --at) items[at] = items[at - 1];
    items[at] = item;
  }
}

// From the lowest digit up. Returns whichever array holds the result.
template <int kPasses, class Item>
Item* sortByLowDigits(Item* items, Item* spare, int64_t n, int width) {
  std::array<Counts, kPasses> starts;
  const uint32_t mask = (1U << width) - 1;
  for (Counts& counts : starts) std::fill_n(counts.data(), mask + 1, 0);
  for (int64_t i = 0; i < n; ++i) {
    auto key = keyIn(items[i]);
#pragma GCC unroll 3
    for (int pass = 0; pass < kPasses; ++pass, key >>= width) ++starts[pass][key & mask];
  }
  for (int pass = 0; pass < kPasses; ++pass) {
    uint32_t* places = starts[pass].data();
    const int shift = pass * width;
    if (places[keyIn(items[0]) >> shift & mask] == n) continue;
    accumulate(places, mask + 1);
#pragma GCC unroll 4
    for (int64_t i = 0; i < n; ++i) {
      const Item item = items[i];
      spare[places[keyIn(item) >> shift & mask]++] = item;
    }
    std::swap(items, spare);
  }
  return items;
}

// The keys differ only in their lowest `bits`. Returns whichever array holds the result.
template <class Item>
Item* sort(Item* items, Item* spare, int64_t n, int bits) {
  if (bits == 0) return items;
  if (n <= 24) return sortByInsertion(items, n), items;
  const int width = std::min(static_cast<int>(std::bit_width(static_cast<uint64_t>(n))) - 1, kWidestDigit);
  const int passes = (bits + width - 1) / width;
  constexpr int64_t kCachedBytes = 1 << 20;
  if (passes == 1 || (passes <= 3 && n * static_cast<int64_t>(sizeof(Item)) <= kCachedBytes)) {
    const auto sortBy = passes == 1 ? sortByLowDigits<1, Item> : passes == 2 ? sortByLowDigits<2, Item> : sortByLowDigits<3, Item>;
    return sortBy(items, spare, n, (bits + passes - 1) / passes);
  }

  // Otherwise the highest digit cuts the items into runs that are short or fit the cache.
  const int shift = bits - width;
  const uint32_t mask = (1U << width) - 1;
  std::vector<uint32_t> places(mask + 1);
  for (int64_t i = 0; i < n; ++i) ++places[keyIn(items[i]) >> shift & mask];
  accumulate(places.data(), mask + 1);
  for (int64_t i = 0; i < n; ++i) spare[places[keyIn(items[i]) >> shift & mask]++] = items[i];
  uint32_t begin = 0;
  for (const uint32_t end : places) {
    if (end - begin > 1 && sort(spare + begin, items + begin, end - begin, shift) != spare + begin) {
      std::copy(items + begin, items + end, spare + begin);
    }
    begin = end;
  }
  return spare;
}

// Sorts on all threads. `fill(begin, end)` makes those items, and `emit(first, sorted, count)` takes a finished run.
template <class Item, class Fill, class Emit>
void sortInParallel(ThreadPool& pool, Item* items, Item* spare, int64_t n, const Fill& fill, const Emit& emit) {
  using Key = decltype(keyIn(*items));
  const int64_t size = ceilDiv(n, std::min<int64_t>(4 * pool.threads(), ceilDiv(n, 1 << 14)));
  const int64_t parts = ceilDiv(n, size);
  const auto forParts = [&](const auto& f) {
    pool.forEach(parts, [&](int64_t part, Workspace&) { f(part, part * size, std::min(n, (part + 1) * size)); });
  };

  std::vector<std::pair<Key, Key>> bounds(parts);
  forParts([&](int64_t part, int64_t begin, int64_t end) {
    Key low = ~Key{0}, high = 0;
    for (int64_t first = begin; first < end; first += 2048) {
      const int64_t last = std::min(first + 2048, end);
      fill(first, last);
      for (int64_t i = first; i < last; ++i) {
        low = std::min(low, keyIn(items[i]));
        high = std::max(high, keyIn(items[i]));
      }
    }
    bounds[part] = {low, high};
  });
  const Key low = std::ranges::min(bounds).first;
  const Key high = std::ranges::max(bounds, {}, &std::pair<Key, Key>::second).second;
  int shift = 0;
  while ((high >> shift) - (low >> shift) >= Counts().size()) ++shift;

  std::vector<Counts> places(parts);
  forParts([&, shift, base = low >> shift](int64_t part, int64_t begin, int64_t end) {
    uint32_t* counts = places[part].data();
    for (int64_t i = begin; i < end; ++i) ++counts[(keyIn(items[i]) >> shift) - base];
  });
  std::vector<Range> runs;
  uint32_t total = 0;
  for (size_t digit = 0; digit < Counts().size(); ++digit) {
    const uint32_t begin = total;
    for (Counts& counts : places) total += std::exchange(counts[digit], total);
    if (total > begin) runs.push_back({begin, total});
  }
  forParts([&, shift, base = low >> shift](int64_t part, int64_t begin, int64_t end) {
    uint32_t* next = places[part].data();
    for (int64_t i = begin; i < end; ++i) {
      const Item item = items[i];
      Item* to = spare + next[(keyIn(item) >> shift) - base]++;
      __builtin_prefetch(reinterpret_cast<const char*>(to) + kCacheLine, 1);
      *to = item;
    }
  });

  pool.forEach(std::ssize(runs), [&](int64_t i, Workspace& space) {
    const auto [begin, end] = runs[i];
    // Memory that every run reuses is in the cache already.
    Item* other = end - begin <= 1 << 16 ? space.take<Item>(1 << 16) : items + begin;
    emit(begin, sort(spare + begin, other, end - begin, shift), end - begin);
  });
}

}  // namespace scoria::cpu::radix
