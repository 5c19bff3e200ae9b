#pragma once

#include <chrono>

#include "vulkan/device.h"

namespace scoria::vulkan {

// The driver's compiled pipelines, kept in a file from one process to the next.
class PipelineCache {
 public:
  explicit PipelineCache(Device& device);
  PipelineCache(const PipelineCache&) = delete;
  PipelineCache& operator=(const PipelineCache&) = delete;
  ~PipelineCache() { save(); }

  // Null once the cache is full: a driver evicts nothing from it.
  VkPipelineCache handle() const { return additions_ < kMostAdditions ? VkPipelineCache{cache_} : VK_NULL_HANDLE; }
  void noteGrowth() {
    if (additions_++ < kMostAdditions) grown_ = true;
  }
  // For programs that never close their engine. Saving takes at most a hundredth of the time.
  void saveIfDue() noexcept;

 private:
  using Clock = std::chrono::steady_clock;
  static constexpr int64_t kMostAdditions = 2048;

  Owned<VkPipelineCache> load();
  void save() noexcept;

  Device& device_;
  std::string path_;
  Owned<VkPipelineCache> cache_;
  std::atomic<int64_t> additions_ = 0;
  std::atomic<bool> grown_ = false;
  std::mutex mutex_;
  Clock::time_point nextSave_;
};

// A file's content: a version and a checksum, then the driver's data. Drivers may crash on data that is damaged.
std::string sealCache(std::string_view data);
// Empty unless the file is as sealCache made it.
std::string_view unsealCache(std::string_view file);

}  // namespace scoria::vulkan
