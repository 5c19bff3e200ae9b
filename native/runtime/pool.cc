#include "runtime/pool.h"

#ifdef SCORIA_ADDRESS_SANITIZER
#include <sanitizer/asan_interface.h>
#endif

namespace scoria {
namespace {

// Blocks below this size come from malloc, which seldom gives memory back to the system. Trading them for large ones
// would let both kinds reach their peak, so they are the last to go while they fit their allowance.
constexpr int64_t kLargeBytes = 256 << 10;
constexpr int64_t kSmallAllowance = 32 << 20;

// The address of an empty buffer. Kernels add offsets to it, which C++ does not allow of a null pointer.
constexpr uint64_t kNowhere = uint64_t{1} << 62;

// Eight classes for each doubling, and finer ones for huge blocks, where an eighth would be much to waste.
int shiftOf(int64_t bytes) { return std::clamp<int>(std::bit_width(static_cast<uint64_t>(bytes)) - 4, 6, 20); }

int64_t classOf(int64_t bytes) {
  const int64_t step = int64_t{1} << shiftOf(bytes);
  return (bytes + step - 1) & -step;
}

int64_t smallIndexOf(int64_t size) { return 8 * (shiftOf(size) - 6) + (size >> shiftOf(size)); }

int64_t smallSizeAt(int64_t index) { return index < 8 ? index << 6 : (8 + index % 8) << (5 + index / 8); }

}  // namespace

Pool::Pool(Backend& backend, int64_t limit)
    : backend_(backend), limit_(limit > 0 ? limit : INT64_MAX), onHost_(backend.device().kind == DeviceInfo::Cpu) {}

Buffer Pool::allocate(int64_t bytes) {
  if (bytes == 0) return {onHost_ ? kNowhere : 0, 0};
  const int64_t size = classOf(bytes);
  Buffer buffer{0, bytes};
  Lock lock(lock_);
  checkRoom(bytes, size);
  if (SizeClass* found = find(size); found != nullptr && !found->blocks.empty()) {
    buffer.address = found->blocks.back();
    found->blocks.pop_back();
    cached_ -= size;
    if (size < kLargeBytes) cachedSmall_ -= size;
    addLive(size);
  } else {
    buffer.address = allocateAnew(lock, bytes, size);
  }
  notePeak();
  markUsable(buffer, true);
  return buffer;
}

void Pool::release(const Buffer& buffer) noexcept {
  if (buffer.bytes == 0) return;
  const Buffer block{buffer.address, classOf(buffer.bytes)};
  markUsable(block, false);
  Lock lock(lock_);
  addLive(-block.bytes);
  if (cacheLimit_ < 0 || block.bytes <= cacheLimit_) {
    try {
      SizeClass& home = block.bytes < kLargeBytes ? small_[smallIndexOf(block.bytes)] : large_[block.bytes];
      home.blocks.push_back(block.address);
      home.lastUse = ++clock_;
      cached_ += block.bytes;
      if (block.bytes < kLargeBytes) cachedSmall_ += block.bytes;
      if (cacheLimit_ >= 0) evictDownTo(lock, cacheLimit_);
      return;
    } catch (const std::bad_alloc&) {
      // With no room to note the block, it goes back to the device.
    }
  }
  lock.unlock();
  giveBack(block);
}

Pool::Usage Pool::usage() const {
  const Lock lock(lock_);
  return {liveBytes(), peak_, cached_};
}

void Pool::limitCache(int64_t bytes) noexcept {
  Lock lock(lock_);
  cacheLimit_ = bytes;
  evictDownTo(lock, bytes);
}

void Pool::releaseCache() noexcept {
  Lock lock(lock_);
  recentPeak_ = liveBytes();
  evictDownTo(lock, 0);
}

void Pool::injectFaults(int64_t spared, int64_t refused) {
  const Lock lock(lock_);
  spared_ = spared;
  refused_ = refused;
}

Pool::SizeClass* Pool::find(int64_t size) {
  if (size < kLargeBytes) return &small_[smallIndexOf(size)];
  const auto found = large_.find(size);
  return found != large_.end() ? &found->second : nullptr;
}

void Pool::addLive(int64_t bytes) { live_.store(liveBytes() + bytes, std::memory_order_relaxed); }

void Pool::notePeak() {
  recentPeak_ = std::max(recentPeak_, liveBytes());
  peak_ = std::max(peak_, recentPeak_);
}

void Pool::checkRoom(int64_t bytes, int64_t size) const {
  require(size <= limit_ - liveBytes(), Status::OutOfMemory, "out of memory: ", bytes, " bytes wanted, ", liveBytes(),
          " in use, limit ", limit_);
}

// A loop's blocks do not all live at once, so it needs more than its peak. Shapes that keep changing get no more.
int64_t Pool::roomForCache(int64_t moreLive) const {
  const int64_t live = liveBytes() + moreLive;
  if (cacheLimit_ >= 0) return limit_ - live;
  return std::min(limit_, std::max(recentPeak_, live) * 3 / 2 + kSmallAllowance) - live;
}

// The block counts as live while the device is asked, so that no other thread takes its room.
uint64_t Pool::allocateAnew(Lock& lock, int64_t bytes, int64_t size) {
  while (cached_ > roomForCache(size)) {
    evictOne(lock);
    checkRoom(bytes, size);
  }
  addLive(size);
  lock.unlock();
  try {
    uint64_t address = 0;
    try {
      address = askDevice(size);
    } catch (const Error& error) {
      if (error.status() != Status::OutOfMemory || usage().cached == 0) throw;
      lock.lock();
      evictDownTo(lock, 0);
      lock.unlock();
      address = askDevice(size);
    }
    markUsable({address, size}, false);
    lock.lock();
    return address;
  } catch (...) {
    lock.lock();
    addLive(-size);
    throw;
  }
}

uint64_t Pool::askDevice(int64_t size) {
  Lock lock(lock_);
  const bool refuses = refused_ > 0 && spared_-- <= 0;
  refused_ -= static_cast<int64_t>(refuses);
  lock.unlock();
  require(!refuses, Status::OutOfMemory, "the device has no room for ", size, " more bytes (an injected fault)");
  return backend_.allocate(size);
}

// Takes a block of the class that has been idle longest.
void Pool::evictOne(Lock& lock) noexcept {
  std::erase_if(large_, [](const auto& entry) { return entry.second.blocks.empty(); });
  SizeClass* oldest = nullptr;
  Buffer block;
  const auto consider = [&](int64_t size, SizeClass& candidate) {
    if (candidate.blocks.empty() || (oldest != nullptr && oldest->lastUse < candidate.lastUse)) return;
    oldest = &candidate;
    block = {candidate.blocks.back(), size};
  };
  for (auto& [size, candidate] : large_) consider(size, candidate);
  if (oldest == nullptr || cachedSmall_ > kSmallAllowance) {
    for (int64_t i = 0; i < std::ssize(small_); ++i) consider(smallSizeAt(i), small_[i]);
  }
  if (oldest == nullptr) return;
  oldest->blocks.pop_back();
  if (oldest->blocks.empty()) oldest->blocks = std::vector<uint64_t>();
  cached_ -= block.bytes;
  if (block.bytes < kLargeBytes) cachedSmall_ -= block.bytes;
  lock.unlock();
  giveBack(block);
  lock.lock();
}

// Other threads may add to the cache meanwhile. That must not keep this one here for ever.
void Pool::evictDownTo(Lock& lock, int64_t cached) noexcept {
  for (int64_t turns = (cached_ - cached) / 64 + 1; turns > 0 && cached_ > cached; --turns) evictOne(lock);
}

void Pool::giveBack(const Buffer& block) noexcept {
  markUsable(block, true);
  backend_.free(block);
}

// AddressSanitizer cannot see by itself that a block is cached, or where its slack begins.
void Pool::markUsable([[maybe_unused]] const Buffer& stretch, [[maybe_unused]] bool usable) const {
  if (!onHost_) return;
#ifdef SCORIA_ADDRESS_SANITIZER
  const auto* start = reinterpret_cast<const void*>(stretch.address);
  if (usable) __asan_unpoison_memory_region(start, stretch.bytes);
  else __asan_poison_memory_region(start, stretch.bytes);
#endif
}

}  // namespace scoria
