#include "runtime/pool.h"

namespace scoria {
namespace {

// Eight classes for each doubling, and finer ones for large blocks, where an eighth would be much to waste.
int64_t classOf(int64_t bytes) {
  const auto eighth = static_cast<int64_t>(std::bit_floor(static_cast<uint64_t>(bytes)) / 8);
  const int64_t step = std::clamp<int64_t>(eighth, 64, 1 << 20);
  return (bytes + step - 1) & -step;
}

}  // namespace

Buffer Pool::allocate(int64_t bytes) {
  if (bytes == 0) return {};
  Buffer buffer{0, classOf(bytes)};
  const std::lock_guard guard(mutex_);
  require(buffer.bytes <= limit_ - usage_.live, Status::OutOfMemory, "out of memory: ", bytes, " bytes wanted, ",
          usage_.live, " in use, limit ", limit_);

  const auto found = classes_.find(buffer.bytes);
  if (found != classes_.end() && !found->second.blocks.empty()) {
    buffer.address = found->second.blocks.back();
    found->second.blocks.pop_back();
    usage_.cached -= buffer.bytes;
  } else {
    // Shapes that keep changing must not grow the cache without bound.
    constexpr int64_t kAlwaysCached = 32 << 20;
    const int64_t live = usage_.live + buffer.bytes;
    evictDownTo(std::min(limit_, std::max(usage_.peak, live) * 3 / 2 + kAlwaysCached) - live);
    try {
      buffer.address = backend_.allocate(buffer.bytes);
    } catch (const Error& error) {
      if (error.status() != Status::OutOfMemory || usage_.cached == 0) throw;
      evictDownTo(0);
      buffer.address = backend_.allocate(buffer.bytes);
    }
  }
  live_.store(usage_.live += buffer.bytes, std::memory_order_relaxed);
  usage_.peak = std::max(usage_.peak, usage_.live);
  return buffer;
}

void Pool::release(const Buffer& buffer) noexcept {
  if (buffer.bytes == 0) return;
  const std::lock_guard guard(mutex_);
  live_.store(usage_.live -= buffer.bytes, std::memory_order_relaxed);
  try {
    SizeClass& sizeClass = classes_[buffer.bytes];
    sizeClass.blocks.push_back(buffer.address);
    sizeClass.lastUse = ++clock_;
    usage_.cached += buffer.bytes;
  } catch (const std::bad_alloc&) {
    backend_.free(buffer);
  }
}

Pool::Usage Pool::usage() const {
  const std::lock_guard guard(mutex_);
  return usage_;
}

void Pool::evictDownTo(int64_t cached) noexcept {
  while (usage_.cached > cached) {
    const auto oldest = std::ranges::min_element(classes_, {}, [](const auto& entry) { return entry.second.lastUse; });
    auto& [bytes, sizeClass] = *oldest;
    for (; usage_.cached > cached && !sizeClass.blocks.empty(); sizeClass.blocks.pop_back()) {
      backend_.free({sizeClass.blocks.back(), bytes});
      usage_.cached -= bytes;
    }
    if (sizeClass.blocks.empty()) classes_.erase(oldest);
  }
}

}  // namespace scoria
