#pragma once

#include <atomic>
#include <mutex>

#include "kernel/backend.h"
#include "vulkan/loader.h"
#include "vulkan/switches.h"

namespace scoria::vulkan {

// Which IEEE rules a device can be told to follow for F32.
struct FloatControls {
  bool keepsSpecialValues = false;
  bool keepsSubnormals = false;
  bool roundsToEven = false;
};

// A physical device. Unless info.problem is empty, the fields after it may be unset.
struct Adapter {
  VkPhysicalDevice handle = nullptr;
  DeviceInfo info;
  uint32_t queueFamily = 0;
  uint32_t timestampBits = 0;
  double nanosecondsPerTick = 0;
  uint64_t largestAllocation = 0;
  bool isPortabilitySubset = false;
  FloatControls floatControls;
  VkPhysicalDeviceMemoryProperties memory{};
};

class Instance {
 public:
  // Throws NoDevice.
  explicit Instance(const Switches& switches);
  Instance(const Instance&) = delete;
  Instance& operator=(const Instance&) = delete;
  ~Instance();

  const Functions& functions() const { return vk_; }
  const Switches& switches() const { return switches_; }
  std::vector<Adapter> adapters() const;
  // Throws Internal with whatever the validation layer has said since the last call.
  void checkMessages();

 private:
  static VKAPI_ATTR VkBool32 VKAPI_CALL onMessage(VkDebugUtilsMessageSeverityFlagBitsEXT severity,
                                                  VkDebugUtilsMessageTypeFlagsEXT types,
                                                  const VkDebugUtilsMessengerCallbackDataEXT* data,
                                                  void* self) noexcept;

  Switches switches_;
  Functions vk_;
  VkInstance instance_ = nullptr;
  VkDebugUtilsMessengerEXT messenger_ = VK_NULL_HANDLE;
  std::mutex mutex_;
  std::atomic<bool> hasMessage_ = false;
  std::array<char, 2048> firstMessage_{};
};

}  // namespace scoria::vulkan
