// Memory straight from the system. An allocation that fails gives null.
#pragma once

#include <cstdint>

namespace scoria::os {

// The size is a multiple of the alignment.
void* allocateAligned(int64_t alignment, int64_t bytes) noexcept;
void freeAligned(void* data) noexcept;

// Zeroed pages, which may be huge ones, and return to the system when freed.
void* allocatePages(int64_t bytes) noexcept;
void freePages(void* data, int64_t bytes) noexcept;

// Makes the C library give back what it has kept of freed memory, if it is one that keeps much.
void trimHeap() noexcept;

}  // namespace scoria::os
