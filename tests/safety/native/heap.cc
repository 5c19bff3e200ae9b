// The heap of a sanitized core: it counts what is in use, and can be told to fail.
#include <unistd.h>

#include <atomic>
#include <cstdint>
#include <cstdlib>
#include <new>

#include "include/scoria.h"

namespace {

// Relaxed, so that ThreadSanitizer sees no order that a release build lacks.
constexpr auto kRelaxed = std::memory_order_relaxed;
std::atomic<int64_t> inUse = 0;
std::atomic<int64_t> requests = 0;
std::atomic<int64_t> firstRefused = 0;
std::atomic<int64_t> firstGranted = 0;

bool refuses() {
  const int64_t request = requests.fetch_add(1, kRelaxed);
#if __has_feature(thread_sanitizer)
  // Every call takes the handles' lock, so only calls that overlap can race. These pauses make them overlap.
  if (request % 29 == 0) usleep(20);
#endif
  return request >= firstRefused.load(kRelaxed) && request < firstGranted.load(kRelaxed);
}

}  // namespace

// After `spared` more requests, the next `refused` fail. Returns the requests since the last call.
SCORIA_API int64_t scoria_heap_inject_faults(int64_t spared, int64_t refused) {
  firstRefused.store(spared, kRelaxed);
  firstGranted.store(spared + refused, kRelaxed);
  return requests.exchange(0, kRelaxed);
}

SCORIA_API int64_t scoria_heap_blocks() { return inUse.load(kRelaxed); }

// NOLINTBEGIN(bugprone-reserved-identifier): the linker's --wrap fixes these names.
extern "C" void* __real_aligned_alloc(size_t alignment, size_t bytes);
extern "C" void* __wrap_aligned_alloc(size_t alignment, size_t bytes) {
  return refuses() ? nullptr : __real_aligned_alloc(alignment, bytes);
}
// NOLINTEND(bugprone-reserved-identifier)

void* operator new(size_t bytes) {
  void* block = refuses() ? nullptr : std::malloc(bytes);
  if (block == nullptr) throw std::bad_alloc();
  inUse.fetch_add(1, kRelaxed);
  return block;
}

void operator delete(void* block) noexcept {
  if (block != nullptr) inUse.fetch_sub(1, kRelaxed);
  std::free(block);
}

void operator delete(void* block, size_t /*bytes*/) noexcept { operator delete(block); }
