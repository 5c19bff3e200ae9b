#include "os/memory.h"

#include <malloc.h>

#include "os/windows/win32.h"

namespace scoria::os {

void* allocateAligned(int64_t alignment, int64_t bytes) noexcept { return _aligned_malloc(bytes, alignment); }

void freeAligned(void* data) noexcept { _aligned_free(data); }

void* allocatePages(int64_t bytes) noexcept {
  return VirtualAlloc(nullptr, bytes, MEM_RESERVE | MEM_COMMIT, PAGE_READWRITE);
}

void freePages(void* data, int64_t /*bytes*/) noexcept { VirtualFree(data, 0, MEM_RELEASE); }

void trimHeap() noexcept {}

}  // namespace scoria::os
