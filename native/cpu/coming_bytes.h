#pragma once

#include <cstddef>

namespace scoria::cpu {

// Bytes that will soon be read, and are fetched a few at a time between other work. They need not stay valid.
struct ComingBytes {
  const std::byte* at = nullptr;
  const std::byte* end = nullptr;

  // Asks for so many more cache lines, in the second level. False if there were none left.
  [[gnu::always_inline]] bool fetch(int lines) {
    if (at >= end) return false;
    for (int i = 0; i < lines; ++i, at += 64) __builtin_prefetch(at, 0, 2);
    return true;
  }
  [[gnu::always_inline]] void fetchAll() {
    while (fetch(1)) {
    }
  }
};

template <class T>
ComingBytes memoryOf(const T* items, size_t count) {
  return {reinterpret_cast<const std::byte*>(items), reinterpret_cast<const std::byte*>(items + count)};
}

}  // namespace scoria::cpu
