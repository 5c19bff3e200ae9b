#pragma once

#include "vulkan/device.h"

namespace scoria::vulkan {

inline constexpr int64_t kStagingBytes = 4 << 20;

// One allocation of the driver's, with a buffer over all of it.
class Block {
 public:
  enum Purpose : uint8_t {
    Tensors,     // mapped only where the host reads them as fast as its own memory
    Parameters,  // written by the host, read by shaders
    Upload,
    Readback,
  };

  // Throws OutOfMemory.
  Block(Device& device, Purpose purpose, int64_t bytes);

  VkBuffer buffer() const { return buffer_; }
  uint64_t address() const { return address_; }
  int64_t size() const { return size_; }
  // Null unless the host may touch it.
  std::byte* mapped() const { return static_cast<std::byte*>(mapped_); }
  // Lets the host see what the device has written.
  void invalidate();

 private:
  // Counts bytes against a heap while it lives.
  class Claim {
   public:
    Claim(std::atomic<uint64_t>& held, uint64_t bytes) : held_(held), bytes_(bytes), total_(held += bytes) {}
    Claim(const Claim&) = delete;
    Claim& operator=(const Claim&) = delete;
    ~Claim() { held_ -= bytes_; }

    uint64_t total() const { return total_; }

   private:
    std::atomic<uint64_t>& held_;
    uint64_t bytes_;
    uint64_t total_;
  };

  // Returns what was asked of the memory.
  VkMemoryPropertyFlags allocateFor(Purpose purpose);
  // Returns whether the heap has room.
  bool claim(uint32_t heap, uint64_t bytes, Purpose purpose);
  VkResult allocate(uint32_t type, uint64_t bytes);

  Device& device_;
  int64_t size_;
  std::optional<Claim> claim_;
  Owned<VkDeviceMemory> memory_;
  Owned<VkBuffer> buffer_;
  uint64_t address_ = 0;
  void* mapped_ = nullptr;
  bool coherent_ = false;
};

}  // namespace scoria::vulkan
