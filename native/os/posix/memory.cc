#include "os/memory.h"

#include <sys/mman.h>

#include <cstdlib>

#ifdef __linux__
// Weak, because one archive serves both glibc and musl, which lacks it.
extern "C" __attribute__((weak)) int malloc_trim(size_t kept) noexcept;  // NOLINT(readability-identifier-naming)
#endif

namespace scoria::os {

void* allocateAligned(int64_t alignment, int64_t bytes) noexcept { return std::aligned_alloc(alignment, bytes); }

void freeAligned(void* data) noexcept { std::free(data); }

void* allocatePages(int64_t bytes) noexcept {
  void* data = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (data == MAP_FAILED) return nullptr;
#ifdef MADV_HUGEPAGE
  madvise(data, bytes, MADV_HUGEPAGE);
#endif
  return data;
}

void freePages(void* data, int64_t bytes) noexcept { munmap(data, bytes); }

void trimHeap() noexcept {
#ifdef __linux__
  if (malloc_trim != nullptr) malloc_trim(0);
#endif
}

}  // namespace scoria::os
