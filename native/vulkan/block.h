#pragma once

#include "vulkan/device.h"

namespace scoria::vulkan {

// One allocation of the driver's, with a buffer over all of it.
class Block {
 public:
  enum Purpose : uint8_t {
    Tensors,     // never mapped
    Parameters,  // written by the host, read by shaders
    Upload,
    Readback,
  };

  // Throws OutOfMemory.
  Block(Device& device, Purpose purpose, int64_t bytes);

  VkBuffer buffer() const { return buffer_; }
  uint64_t address() const { return address_; }
  int64_t size() const { return size_; }
  std::byte* mapped() const { return static_cast<std::byte*>(mapped_); }
  // Lets the host see what the device has written.
  void invalidate();

 private:
  void allocateFor(Purpose purpose);

  Device& device_;
  int64_t size_;
  Owned<VkDeviceMemory> memory_;
  Owned<VkBuffer> buffer_;
  uint64_t address_ = 0;
  void* mapped_ = nullptr;
  bool coherent_ = false;
};

}  // namespace scoria::vulkan
