#include <functional>

#include "cpu/kernels.h"
#include "cpu/radix.h"

namespace scoria::cpu {
namespace {

using radix::Entry;

// Maps values to unsigned integers that rise in the order asked for.
template <class T>
class Keys {
 public:
  using Key = std::conditional_t<sizeof(Wide<T>) == 4, uint32_t, uint64_t>;
  static constexpr int kBits = 8 * sizeof(Key);
  static constexpr bool kFloat = std::is_floating_point_v<Wide<T>>;

  explicit Keys(const Sort& sort) : flip_(sort.descending ? ~Key{0} : 0), nan_(sort.nanFirst ? 0 : ~flip_) {}

  Key of(T stored) const {
    const Wide<T> value = widen(stored);
    if constexpr (kFloat) {
      const auto bits = std::bit_cast<Key>(value + 0);  // -0 + 0 is +0
      const Key key = bits ^ (signsOf(bits) | kSign) ^ flip_;
      const Key isNaN = -static_cast<Key>(value != value);
      return (key & ~isNaN) | (nan_ & isNaN);
    } else {
      return static_cast<Key>(value) ^ (std::is_signed_v<Wide<T>> ? kSign : 0) ^ flip_;
    }
  }

  // Exact but for the sign of a zero and the payload of a NaN.
  T valueOf(Key key) const {
    key ^= flip_;
    if constexpr (kFloat) key ^= signsOf(~key) | kSign;
    else if constexpr (std::is_signed_v<Wide<T>>) key ^= kSign;
    return convert<T>(std::bit_cast<Wide<T>>(key));
  }

 private:
  static constexpr Key kSign = Key{1} << (kBits - 1);
  static Key signsOf(Key bits) { return static_cast<Key>(static_cast<std::make_signed_t<Key>>(bits) >> (kBits - 1)); }

  Key flip_;
  Key nan_;
};

// Runs of a fixed length are what the compiler vectorises at this level of optimisation.
template <class F>
void forRuns(int64_t begin, int64_t end, const F& f) {
  for (; begin + 16 <= end; begin += 16) {
#pragma GCC ivdep
    for (int64_t i = 0; i < 16; ++i) f(begin + i);
  }
  for (; begin < end; ++begin) f(begin);
}

// Copies the zeros and the NaNs over their places in the sorted row, in their first order.
template <class T>
void restoreTies(const Keys<T>& keys, const T* row, T* sorted, int64_t n) {
  for (const T tied : {convert<T>(0.0F), convert<T>(std::numeric_limits<float>::quiet_NaN())}) {
    const auto key = keys.of(tied);
    const auto run = std::ranges::equal_range(sorted, sorted + n, key, {}, [&](T x) { return keys.of(x); });
    T* to = run.begin();
    for (int64_t i = 0; i < n && to != run.end(); ++i) {
      if (keys.of(row[i]) == key) *to++ = row[i];
    }
  }
}

// Sorts each row by radix, as bare keys for the values or as entries for the positions.
template <class T, class Item>
void sortWhole(const Machine& machine, const Kernel& kernel, const Keys<T> keys) {
  constexpr bool kValues = std::is_integral_v<Item>;
  using Result = std::conditional_t<kValues, T, int32_t>;
  const int64_t rows = kernel.operands[0].layout.shape[0], n = kernel.operands[0].layout.shape[1];
  const int64_t kept = kernel.operands[1].layout.shape[1];
  const auto sortRow = [&](int64_t r, Item* items, bool alone) {
    const T* row = dataOf<T>(kernel.operands[0]) + r * n;
    Result* out = dataOf<Result>(kernel.operands[1]) + r * kept;
    const auto fill = [=](int64_t begin, int64_t end) {
      forRuns(begin, end, [=](int64_t i) {
        if constexpr (kValues) items[i] = keys.of(row[i]);
        else items[i] = {keys.of(row[i]), static_cast<int32_t>(i)};
      });
    };
    const auto emit = [=](int64_t first, const Item* sorted, int64_t count) {
      forRuns(0, std::min(count, kept - first), [=](int64_t i) {
        if constexpr (kValues) out[first + i] = keys.valueOf(sorted[i]);
        else out[first + i] = sorted[i].position;
      });
    };
    if (alone) {
      fill(0, n);
      emit(0, radix::sort(items, items + n, n, keys.kBits), n);
    } else {
      using Emit = std::function<void(int64_t, const Item*, int64_t)>;
      radix::sortInParallel(machine.pool, items, items + n, n, std::function<void(int64_t, int64_t)>(fill), Emit(emit));
    }
    if constexpr (kValues && Keys<T>::kFloat) restoreTies(keys, row, out, n);
  };

  if (n >= 1 << 16) {
    const Lease items(machine.scratch, 2 * n * static_cast<int64_t>(sizeof(Item)));
    for (int64_t r = 0; r < rows; ++r) sortRow(r, reinterpret_cast<Item*>(items.address), false);
    return;
  }
  machine.pool.forRanges(rows, 16 * n, [&](int64_t begin, int64_t end, Workspace& space) {
    Item* items = space.take<Item>(2 * n);
    for (int64_t r = begin; r < end; ++r) sortRow(r, items, true);
  });
}

// Keeps the best so far in a heap whose top is the bar that a later element must beat.
template <class T, class Key>
void selectBest(const Simd& simd, const Sort& sort, const T* row, int64_t n, Entry<Key>* best, int64_t kept) {
  const Keys<T> keys(sort);
  for (int32_t i = 0; i < kept; ++i) best[i] = {keys.of(row[i]), i};
  std::make_heap(best, best + kept);
  for (int64_t i = kept; i < n; ++i) {
    if constexpr (std::is_same_v<T, float>) {
      if (sort.descending && n > 64) i = simd.rows.findAbove(row, i, n, row[best[0].position]);
      if (i == n) break;
    }
    const Key key = keys.of(row[i]);
    if (key >= best[0].key) continue;
    std::pop_heap(best, best + kept);
    best[kept - 1] = {key, static_cast<int32_t>(i)};
    std::push_heap(best, best + kept);
  }
  std::sort_heap(best, best + kept);
}

template <class T>
void rankShortRows(const Machine& machine, const Kernel& kernel, const Sort& sort) {
  const int64_t n = kernel.operands[0].layout.shape[1], kept = kernel.operands[1].layout.shape[1];
  machine.pool.forRanges(kernel.operands[0].layout.shape[0], 16 * n, [&](int64_t begin, int64_t end, Workspace&) {
    std::array<int32_t, kMostRanked> keys{}, places{}, positions{};
    for (int64_t r = begin; r < end; ++r) {
      const T* row = dataOf<T>(kernel.operands[0]) + r * n;
      forRuns(0, n, [&, order = Keys<T>(sort)](int64_t i) { keys[i] = static_cast<int32_t>(order.of(row[i])) ^ INT32_MIN; });
      machine.simd.rows.rank(places.data(), keys.data(), n);
      for (int32_t i = 0; i < n; ++i) positions[places[i]] = i;
      for (int64_t i = 0; i < kept; ++i) {
        if (sort.values) dataOf<T>(kernel.operands[1])[r * kept + i] = row[positions[i]];
        else dataOf<int32_t>(kernel.operands[1])[r * kept + i] = positions[i];
      }
    }
  });
}

template <class T>
void sortRows(const Machine& machine, const Kernel& kernel, const Sort& sort) {
  using Key = typename Keys<T>::Key;
  const int64_t n = kernel.operands[0].layout.shape[1], kept = kernel.operands[1].layout.shape[1];
  if constexpr (sizeof(Key) == 4) {
    if (n <= kMostRanked && (kept > 1 || n <= 16)) return rankShortRows<T>(machine, kernel, sort);
  }
  if (sort.values) return sortWhole<T, Key>(machine, kernel, Keys<T>(sort));
  if (kept > 4 && kept * 32 > n) return sortWhole<T, Entry<Key>>(machine, kernel, Keys<T>(sort));
  machine.pool.forRanges(kernel.operands[0].layout.shape[0], n + 64 * kept, [&](int64_t begin, int64_t end, Workspace& space) {
    auto* best = space.take<Entry<Key>>(kept);
    for (int64_t r = begin; r < end; ++r) {
      selectBest(machine.simd, sort, dataOf<T>(kernel.operands[0]) + r * n, n, best, kept);
      for (int64_t i = 0; i < kept; ++i) dataOf<int32_t>(kernel.operands[1])[r * kept + i] = best[i].position;
    }
  });
}

}  // namespace

void run(const Machine& machine, const Kernel& kernel, const Sort& family) {
  visitDType(kernel.operands[0].dtype, [&]<class T>(T) { sortRows<T>(machine, kernel, family); });
}

}  // namespace scoria::cpu
