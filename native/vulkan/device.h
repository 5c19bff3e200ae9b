#pragma once

#include <utility>

#include "vulkan/instance.h"

namespace scoria::vulkan {

// Owns one object of a device.
template <class Handle>
class Owned {
 public:
  using Destroy = void(VKAPI_PTR*)(VkDevice, Handle, const VkAllocationCallbacks*);

  Owned() = default;
  Owned(VkDevice device, Handle handle, Destroy destroy) : device_(device), handle_(handle), destroy_(destroy) {}
  Owned(Owned&& other) noexcept { *this = std::move(other); }
  Owned& operator=(Owned&& other) noexcept {
    std::swap(device_, other.device_);
    std::swap(handle_, other.handle_);
    std::swap(destroy_, other.destroy_);
    return *this;
  }
  ~Owned() {
    if (destroy_ != nullptr) destroy_(device_, handle_, nullptr);
  }

  operator Handle() const { return handle_; }

 private:
  VkDevice device_ = nullptr;
  Handle handle_ = VK_NULL_HANDLE;
  Destroy destroy_ = nullptr;
};

// A logical device with a queue for work and, if it can, another for copies to the host.
class Device {
 public:
  enum Queue : uint8_t { Work, Copies };

  // Throws NoDevice.
  Device(Instance& instance, Adapter chosen);
  Device(const Device&) = delete;
  Device& operator=(const Device&) = delete;
  ~Device() { vk.vkDestroyDevice(handle, nullptr); }

  VkResult submit(Queue queue, const VkSubmitInfo& request);
  void awaitIdle() noexcept;

  // Throws unless the call succeeded.
  void check(VkResult result, const char* action);
  // For a failure that drops queued work: after it no result can be trusted, so every later checkHealth repeats it.
  [[noreturn]] void lose(VkResult result, const char* action);
  // Throws a loss, or a message of the validation layer.
  void checkHealth();
  bool isLost() const { return lost_; }

  template <class Handle, class Info>
  Owned<Handle> create(VkResult(VKAPI_PTR* make)(VkDevice, const Info*, const VkAllocationCallbacks*, Handle*),
                       typename Owned<Handle>::Destroy destroy, const Info& info, const char* action) {
    Handle made = VK_NULL_HANDLE;
    check(make(handle, &info, nullptr, &made), action);
    return {handle, made, destroy};
  }

  const Switches& switches;
  const Adapter adapter;
  Functions vk;
  VkDevice handle = nullptr;
  std::array<std::atomic<uint64_t>, VK_MAX_MEMORY_HEAPS> heldBytes{};  // by heap
  std::atomic<uint64_t> barriers = 0;                                  // counted only for the fault switch

 private:
  Instance& instance_;
  std::mutex queueMutex_;
  std::array<VkQueue, 2> queues_{};
  std::mutex mutex_;
  std::atomic<bool> lost_ = false;
  std::string loss_;  // constant once lost_ is set
};

}  // namespace scoria::vulkan
