// Sorts of plain signed integers, by Highway's vectorised quicksort.
#define VQSORT_ONLY_STATIC 1
#include <hwy/contrib/sort/traits-inl.h>
#include <hwy/contrib/sort/vqsort-inl.h>

#include "cpu/simd/vector.h"

#if HWY_MAJOR == 1 && HWY_MINOR == 0
// This version wants the seed of its pivots from Highway's library, which we do not link.
[[gnu::weak]] void hwy::Sorter::Fill24Bytes(const void* seed_heap, size_t seed_num, void* bytes) {
  const std::array<uint64_t, 3> words{reinterpret_cast<uintptr_t>(seed_heap), seed_num * 0x9e3779b97f4a7c15, 1};
  std::memcpy(bytes, words.data(), sizeof words);
}
#endif

namespace scoria::cpu::SCORIA_ISA {
namespace {

template <class T>
void sortKeys(T* keys, int64_t n) {
#if HWY_MAJOR == 1 && HWY_MINOR == 0
  // It uses a buffer of its own wherever vectors have a fixed size.
  const hn::detail::SharedTraits<hn::detail::TraitsLane<hn::detail::OrderAscending<T>>> traits;
  hn::Sort(hn::SortTag<T>(), traits, keys, n, static_cast<T*>(nullptr));
#else
  hn::VQSortStatic(keys, n, hwy::SortAscending());
#endif
}

template <class T>
int64_t splitKeys(T* out, const T* keys, int64_t n, T pivot) {
  const hn::ScalableTag<T> d;
  constexpr auto kStep = static_cast<int64_t>(hn::MaxLanes(d));
  int64_t i = 0, low = 0, high = n;
  // Each whole vector goes to both ends, with the low keys first. The gap between the ends absorbs the surplus.
  if constexpr (hn::CompressIsPartition<T>::value) {
    for (; i + 2 * kStep <= n; i += kStep) {
      const auto next = hn::LoadU(d, keys + i);
      const auto isLow = next < hn::Set(d, pivot);
      const auto parted = hn::Compress(next, isLow);
      hn::StoreU(parted, d, out + low);
      hn::StoreU(parted, d, out + high - kStep);
      const auto lows = static_cast<int64_t>(hn::CountTrue(d, isLow));
      low += lows;
      high -= kStep - lows;
    }
  } else {
    for (; i + 2 * kStep <= n; i += kStep) {
      const auto next = hn::LoadU(d, keys + i);
      const auto isLow = next < hn::Set(d, pivot);
      const auto lows = static_cast<int64_t>(hn::CountTrue(d, isLow));
      hn::StoreU(hn::Compress(next, isLow), d, out + low);
      low += lows;
      high -= kStep - lows;
      hn::BlendedStore(hn::Compress(next, hn::Not(isLow)), hn::FirstN(d, kStep - lows), d, out + high);
    }
  }
  for (; i < n; ++i) out[keys[i] < pivot ? low++ : --high] = keys[i];
  return low;
}

}  // namespace

Sorters sorters() { return {{sortKeys<int32_t>, splitKeys<int32_t>}, {sortKeys<int64_t>, splitKeys<int64_t>}}; }

}  // namespace scoria::cpu::SCORIA_ISA
