// An estimate of the host memory that the process's engines hold beside their tensors' elements: handles, gradient
// graphs, plans and compiled shaders. Go sees none of it, and reads this to know when a collection is due.
#pragma once

#include <atomic>
#include <cstdint>

namespace scoria {

inline constinit std::atomic<int64_t> bookkeepingBytes = 0;

// Negative for memory that is let go.
inline void countBookkeeping(int64_t bytes) noexcept { bookkeepingBytes.fetch_add(bytes, std::memory_order_relaxed); }

}  // namespace scoria
