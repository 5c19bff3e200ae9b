#pragma once

#include <mutex>
#include <unordered_map>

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
  Pool(Backend& backend, int64_t limit) : backend_(backend), limit_(limit > 0 ? limit : INT64_MAX) {}
  Pool(const Pool&) = delete;
  Pool& operator=(const Pool&) = delete;
  ~Pool() override { evictDownTo(0); }

  Buffer allocate(int64_t bytes) override;
  void release(const Buffer& buffer) noexcept override;
  Usage usage() const;
  int64_t liveBytes() const { return live_.load(std::memory_order_relaxed); }

 private:
  struct SizeClass {
    std::vector<uint64_t> blocks;
    uint64_t lastUse = 0;
  };

  void evictDownTo(int64_t cached) noexcept;

  Backend& backend_;
  const int64_t limit_;
  mutable std::mutex mutex_;
  std::unordered_map<int64_t, SizeClass> classes_;
  Usage usage_;
  std::atomic<int64_t> live_ = 0;  // a copy that can be read without the lock
  uint64_t clock_ = 0;
};

}  // namespace scoria
