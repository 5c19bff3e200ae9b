#include <cmath>
#include <functional>

#include "cpu/quicksort.h"
#include "cpu/simd/independent.h"

namespace scoria::cpu {
namespace {

// Maps values to signed integers that rise in the order asked for.
template <class T>
class Keys {
 public:
  using Key = std::conditional_t<sizeof(Wide<T>) == 4, int32_t, int64_t>;
  static constexpr bool kFloat = std::is_floating_point_v<Wide<T>>;

  explicit Keys(const Sort& sort) : flip_(sort.descending ? -1 : 0), nan_(sort.nanFirst ? kLeast : ~kLeast ^ flip_) {}

  Key of(T stored) const {
    const Wide<T> value = widen(stored);
    const Key key = reorder(std::bit_cast<Key>(value + 0)) ^ flip_;  // -0 + 0 is +0
    const Key isNaN = -static_cast<Key>(value != value);
    return (key & ~isNaN) | (nan_ & isNaN);
  }

  // Exact but for the sign of a zero and the payload of a NaN.
  T valueOf(Key key) const { return convert<T>(std::bit_cast<Wide<T>>(reorder(key ^ flip_))); }

 private:
  static constexpr Key kLeast = std::numeric_limits<Key>::min();

  // Its own inverse.
  static Key reorder(Key bits) {
    if constexpr (kFloat) return bits ^ (bits >> (8 * sizeof bits - 1) & ~kLeast);
    else return std::is_signed_v<Wide<T>> ? bits : bits ^ kLeast;
  }

  Key flip_;
  Key nan_;
};

template <class Key>
struct Entry {
  Key key;
  int32_t position;
  bool operator<(const Entry& other) const {
    if constexpr (sizeof key == 4) return (int64_t{key} << 32 | position) < (int64_t{other.key} << 32 | other.position);
    else return key != other.key ? key < other.key : position < other.position;
  }
};

// Runs of a fixed length are what the compiler vectorises at this level of optimisation.
template <class F>
void forRuns(int64_t begin, int64_t end, const F& f) {
  for (; begin + 16 <= end; begin += 16) {
    SCORIA_INDEPENDENT_TURNS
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

// Sorts one row's keys: a long row on all threads, and a short one on the caller's.
template <class Key>
struct RowSort {
  const Machine& machine;
  Key* keys;  // with room for twice as many
  int64_t n;

  static bool isLong(int64_t length) { return length >= 1 << 16; }

  // Emits at least the first `wanted` keys.
  void run(int64_t wanted, const std::function<void(int64_t, int64_t)>& fill,
           const std::function<void(int64_t, const Key*, int64_t)>& emit) const {
    if (isLong(n)) machine.pool.forRanges(n, 1, [&](int64_t begin, int64_t end, Workspace&) { fill(begin, end); });
    else fill(0, n);
    const auto& sorter = std::get<Sorter<Key>>(machine.simd.sorters);
    Key* least = keys;
    Key* spare = keys + n;
    const int64_t count = keepLeast(sorter, least, spare, n, wanted);
    if (isLong(count)) return sortInParallel(machine, least, spare, count, emit);
    sorter.sort(least, count);
    emit(0, least, count);
  }

  // Calls f with each row's number and its sort. `extra` more keys follow each sort's own.
  static void forRows(const Machine& machine, int64_t rows, int64_t n, int64_t extra,
                      const std::function<void(int64_t, const RowSort&)>& f) {
    if (isLong(n)) {
      const Lease room(machine.scratch, (2 * n + extra) * static_cast<int64_t>(sizeof(Key)));
      for (int64_t row = 0; row < rows; ++row) f(row, {machine, reinterpret_cast<Key*>(room.address), n});
      return;
    }
    machine.pool.forRanges(rows, 8 * n, [&](int64_t begin, int64_t end, Workspace& space) {
      const RowSort sort{machine, space.take<Key>(2 * n + extra), n};
      for (int64_t row = begin; row < end; ++row) f(row, sort);
    });
  }
};

template <class T>
void sortValues(const Machine& machine, const Sort& family) {
  const Keys<T> keys(family);
  using Key = typename Keys<T>::Key;
  const int64_t n = family.keys.layout.shape[1];
  RowSort<Key>::forRows(machine, family.keys.layout.shape[0], n, 0, [&](int64_t r, const RowSort<Key>& sort) {
    const T* row = dataOf<T>(family.keys) + r * n;
    T* out = dataOf<T>(family.result) + r * n;
    sort.run(
        n,
        [&](int64_t begin, int64_t end) {
          forRuns(begin, end, [=, to = sort.keys](int64_t i) { to[i] = keys.of(row[i]); });
        },
        [&](int64_t first, const Key* sorted, int64_t count) {
          forRuns(0, count, [=](int64_t i) { out[first + i] = keys.valueOf(sorted[i]); });
        });
    if constexpr (Keys<T>::kFloat) restoreTies(keys, row, out, n);
  });
}

// A position in the low half of a word breaks ties, which makes the sort stable.
int64_t tagged(int32_t key, int64_t position) { return int64_t{key} << 32 | position; }

// Keys of 64 bits take two rounds: by their low halves, and then by their high ones.
template <class T>
void sortPositions(const Machine& machine, const Sort& family) {
  const Keys<T> keys(family);
  constexpr bool kTwoRounds = sizeof(Wide<T>) == 8;
  const int64_t n = family.keys.layout.shape[1], kept = family.result.layout.shape[1];
  const auto sortRow = [&](int64_t r, const RowSort<int64_t>& sort) {
    const T* row = dataOf<T>(family.keys) + r * n;
    int32_t* out = dataOf<int32_t>(family.result) + r * kept;
    int64_t* earlier = sort.keys + 2 * n;
    const auto fillWith = [&](auto keyAt) {
      return [=, to = sort.keys](int64_t begin, int64_t end) {
        forRuns(begin, end, [=](int64_t i) { to[i] = tagged(static_cast<int32_t>(keyAt(i)), i); });
      };
    };
    const auto positionOf = [=](int64_t i) {
      return kTwoRounds ? static_cast<int32_t>(earlier[i]) : static_cast<int32_t>(i);
    };
    if constexpr (kTwoRounds) {
      sort.run(
          n, fillWith([=](int64_t i) { return keys.of(row[i]) ^ INT32_MIN; }),
          [&](int64_t first, const int64_t* sorted, int64_t count) { std::copy_n(sorted, count, earlier + first); });
    }
    sort.run(kept,
             fillWith([=](int64_t i) { return keys.of(row[kTwoRounds ? positionOf(i) : i]) >> (kTwoRounds ? 32 : 0); }),
             [&](int64_t first, const int64_t* sorted, int64_t count) {
               forRuns(0, std::min(count, kept - first),
                       [=](int64_t i) { out[first + i] = positionOf(static_cast<int32_t>(sorted[i])); });
             });
  };
  RowSort<int64_t>::forRows(machine, family.keys.layout.shape[0], n, kTwoRounds ? n : 0, sortRow);
}

// The hole goes all the way down without a branch on the data, and the entry then rises the little that it must.
template <class Key>
void replaceTop(Entry<Key>* heap, int64_t size, Entry<Key> entry) {
  int64_t hole = 0;
  for (int64_t child = 1; child < size; hole = child, child = 2 * child + 1) {
    child += static_cast<int64_t>(heap[child] < heap[std::min(child + 1, size - 1)]);
    heap[hole] = heap[child];
  }
  for (; hole > 0 && heap[(hole - 1) / 2] < entry; hole = (hole - 1) / 2) heap[hole] = heap[(hole - 1) / 2];
  heap[hole] = entry;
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
    replaceTop(best, kept, {key, static_cast<int32_t>(i)});
  }
  std::sort_heap(best, best + kept);
}

constexpr int64_t kLongestShortRow = 128;

template <class T>
void sortShortRows(const Machine& machine, const Sort& sort) {
  const int64_t rows = sort.keys.layout.shape[0], n = sort.keys.layout.shape[1];
  const int64_t kept = sort.result.layout.shape[1];
  // Whole vectors of rows, whose keys stay in the first-level cache.
  const int64_t batch = 16 * (kLongestShortRow / n);
  machine.pool.forRanges(
      ceilDiv(rows, batch), batch * n * (4 + kept), [&](int64_t begin, int64_t end, Workspace& space) {
        auto* keys = space.take<int32_t>(batch * (n + kept));
        for (int64_t first = begin * batch; first < std::min(end * batch, rows); first += batch) {
          const int64_t count = std::min(batch, rows - first);
          const T* from = dataOf<T>(sort.keys) + first * n;
          int32_t* positions = sort.values ? keys + batch * n : dataOf<int32_t>(sort.result) + first * kept;
          forRuns(0, count * n, [=, order = Keys<T>(sort)](int64_t i) { keys[i] = order.of(from[i]); });
          machine.simd.rows.leastOfShort(positions, keys, count, n, kept);
          for (int64_t r = 0; sort.values && r < count; ++r) {
            T* out = dataOf<T>(sort.result) + (first + r) * kept;
            for (int64_t i = 0; i < kept; ++i) out[i] = from[r * n + positions[r * kept + i]];
          }
        }
      });
}

// The position of the first key, without a branch that depends on the data.
template <class T>
int32_t findFirst(const Keys<T> keys, const T* row, int64_t n) {
  auto best = keys.of(row[0]);
  int32_t position = 0;
  for (int32_t i = 1; i < n; ++i) {
    const auto key = keys.of(row[i]);
    position ^= (position ^ i) & -static_cast<int32_t>(key < best);
    best = std::min(best, key);
  }
  return position;
}

template <class T>
void findExtremes(const Machine& machine, const Sort& sort) {
  const int64_t n = sort.keys.layout.shape[1];
  const Fold largest = machine.simd.fold(Combiner::Max, DType::F32);
  const auto find = [&](const T* row) -> int64_t {
    if constexpr (std::is_same_v<T, float>) {
      if (sort.descending) {
        float top = 0;
        largest(&top, row, 1, n);
        if (top == -INFINITY) return 0;
        // Another thread may be writing the row.
        return std::min(machine.simd.rows.findAbove(row, 0, n, top != top ? INFINITY : std::nextafter(top, -INFINITY)),
                        n - 1);
      }
    }
    return findFirst(Keys<T>(sort), row, n);
  };
  machine.pool.forRanges(sort.keys.layout.shape[0], n + 8, [&](int64_t begin, int64_t end, Workspace&) {
    const T* rows = dataOf<T>(sort.keys);
    auto* positions = dataOf<int32_t>(sort.result);
    for (int64_t r = begin; r < end; ++r) positions[r] = static_cast<int32_t>(find(rows + r * n));
  });
}

void findInColumns(const Machine& machine, const Sort& sort) {
  const Dims& shape = sort.keys.layout.shape;
  const int64_t rows = shape[0], n = shape[1], columns = shape[2];
  // Wide blocks read best, as long as each thread has one.
  const int64_t units = columns / Sort::kFewestColumns;
  const int64_t blocks = std::min(units, std::max(ceilDiv(columns, kColumnBlock - 2 * Sort::kFewestColumns),
                                                  ceilDiv(machine.pool.threads(), rows)));
  const auto startOf = [&](int64_t block) {
    return block == blocks ? columns : block * units / blocks * Sort::kFewestColumns;
  };
  machine.pool.forRanges(rows * blocks, n * columns / blocks, [&](int64_t begin, int64_t end, Workspace&) {
    for (int64_t i = begin; i < end; ++i) {
      const int64_t row = i / blocks, first = startOf(i % blocks);
      machine.simd.rows.extremesOfColumns(dataOf<int32_t>(sort.result) + row * columns + first,
                                          dataOf<float>(sort.keys) + row * n * columns + first, n, columns,
                                          startOf(i % blocks + 1) - first, sort.descending);
    }
  });
}

template <class T>
void sortRows(const Machine& machine, const Sort& sort) {
  using Key = typename Keys<T>::Key;
  const int64_t n = sort.keys.layout.shape[1], kept = sort.result.layout.shape[1];
  const bool findsOne = kept == 1 && !sort.values;
  if constexpr (sizeof(Key) == 4) {
    if (n <= (findsOne ? 32 : kLongestShortRow) && kept <= kMostOfShort) return sortShortRows<T>(machine, sort);
  }
  if (findsOne) return findExtremes<T>(machine, sort);
  if (sort.values) return sortValues<T>(machine, sort);
  // Past this, a heap is slower than cutting the row down and sorting the rest. Wide keys take a whole sort first.
  const int64_t mostInHeap = sizeof(Key) == 4 ? std::min(n / 32, 16 + n / 400) : n / 32;
  if (kept > std::max<int64_t>(mostInHeap, 4)) return sortPositions<T>(machine, sort);
  machine.pool.forRanges(sort.keys.layout.shape[0], n + 64 * kept, [&](int64_t begin, int64_t end, Workspace& space) {
    auto* best = space.take<Entry<Key>>(kept);
    for (int64_t r = begin; r < end; ++r) {
      selectBest(machine.simd, sort, dataOf<T>(sort.keys) + r * n, n, best, kept);
      for (int64_t i = 0; i < kept; ++i) dataOf<int32_t>(sort.result)[r * kept + i] = best[i].position;
    }
  });
}

}  // namespace

void run(const Machine& machine, const Kernel& /*kernel*/, const Sort& family) {
  if (family.columns) return findInColumns(machine, family);
  visitDType(family.keys.dtype, [&]<class T>(T) { sortRows<T>(machine, family); });
}

}  // namespace scoria::cpu
