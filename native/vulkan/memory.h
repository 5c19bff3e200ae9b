#pragma once

#include <memory>
#include <unordered_map>

#include "vulkan/block.h"
#include "vulkan/free_list.h"

namespace scoria::vulkan {

// An address as transfer commands need it.
struct Place {
  VkBuffer buffer = VK_NULL_HANDLE;
  int64_t offset = 0;
  uint64_t address = 0;
  const std::byte* mapped = nullptr;

  Place after(int64_t bytes) const {
    return {buffer, offset + bytes, address + bytes, mapped != nullptr ? mapped + bytes : nullptr};
  }
};

// Device-local memory, cut from large blocks because a driver may allow only 4,096 allocations.
class Memory {
 public:
  explicit Memory(Device& device) : device_(device) {}

  uint64_t allocate(int64_t bytes);
  // Returns the block if this emptied it. Queued work may still use it.
  [[nodiscard]] std::shared_ptr<Block> free(uint64_t address);
  Place locate(uint64_t address, int64_t bytes);

 private:
  struct Region {
    std::shared_ptr<Block> block;
    FreeList unused;
  };
  using Regions = std::map<uint64_t, Region>;

  Regions::iterator regionOf(uint64_t address);

  Device& device_;
  std::mutex mutex_;
  Regions regions_;                              // by address
  std::unordered_map<uint64_t, int64_t> sizes_;  // of live allocations, by address
};

}  // namespace scoria::vulkan
