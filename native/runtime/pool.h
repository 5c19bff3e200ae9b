#pragma once

#include <map>
#include <mutex>

#include "base/spin_lock.h"
#include "kernel/backend.h"

namespace scoria {

// Keeps freed blocks by size class, so that a steady workload stops asking the device for memory.
class Pool : public Allocator {
 public:
  struct Usage {
    int64_t live = 0;
    int64_t peak = 0;
    int64_t cached = 0;
  };

  // A limit of zero is none.
  Pool(Backend& backend, int64_t limit);
  Pool(const Pool&) = delete;
  Pool& operator=(const Pool&) = delete;
  ~Pool() override { releaseCache(); }

  // The buffer has the bytes that were asked for, and counts as its whole class.
  Buffer allocate(int64_t bytes) override;
  void release(const Buffer& buffer) noexcept override;
  Usage usage() const;
  int64_t liveBytes() const { return live_.load(std::memory_order_relaxed); }

  // Until this is called, the cache is bounded by the peak.
  void limitCache(int64_t bytes) noexcept;
  // Also forgets the peak that bounds the cache.
  void releaseCache() noexcept;
  // For tests: after `spared` more requests, the device seems to have no room for the next `refused`.
  void injectFaults(int64_t spared, int64_t refused);

 private:
  struct SizeClass {
    std::vector<uint64_t> blocks;
    uint64_t lastUse = 0;
  };
  using Lock = std::unique_lock<SpinLock>;

  SizeClass* find(int64_t size);
  void addLive(int64_t bytes);
  void notePeak();
  int64_t roomForCache(int64_t moreLive) const;
  uint64_t askDevice(int64_t size);
  uint64_t allocateAnew(Lock& lock, int64_t bytes, int64_t size);
  void checkRoom(int64_t bytes, int64_t size) const;
  void evictOne(Lock& lock) noexcept;
  void evictDownTo(Lock& lock, int64_t cached) noexcept;
  void giveBack(const Buffer& block) noexcept;
  void markUsable(const Buffer& stretch, bool usable) const;

  Backend& backend_;
  const int64_t limit_;
  const bool onHost_;

  mutable SpinLock lock_;  // never held while the device is asked
  std::array<SizeClass, 80> small_;
  std::map<int64_t, SizeClass> large_;
  std::atomic<int64_t> live_ = 0;  // may be read without the lock
  int64_t peak_ = 0;
  int64_t recentPeak_ = 0;
  int64_t cached_ = 0;
  int64_t cachedSmall_ = 0;
  int64_t cacheLimit_ = -1;
  uint64_t clock_ = 0;
  int64_t spared_ = 0;
  int64_t refused_ = 0;
};

}  // namespace scoria
