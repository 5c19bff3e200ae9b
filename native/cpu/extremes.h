// The larger and the smaller of two elements, without branches, so that loops over them vectorise.
#pragma once

#include <bit>
#include <cstdint>
#include <type_traits>

namespace scoria::cpu {

// NaN propagates, and -0 is below +0.
template <class T>
[[gnu::always_inline]] inline T larger(T a, T b) {
  const T plain = a > b ? a : b;
  if constexpr (std::is_floating_point_v<T>) {
    using Bits = std::conditional_t<sizeof(T) == 4, uint32_t, uint64_t>;
    const T tied = std::bit_cast<T>(std::bit_cast<Bits>(a) & std::bit_cast<Bits>(b));
    const T ordered = a == b ? tied : plain;
    return a != a ? a : ordered;
  }
  return plain;
}

template <class T>
[[gnu::always_inline]] inline T smaller(T a, T b) {
  if constexpr (std::is_floating_point_v<T>) return -larger(-a, -b);
  else return a < b ? a : b;
}

}  // namespace scoria::cpu
