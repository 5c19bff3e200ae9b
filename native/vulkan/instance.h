#pragma once

#include <atomic>
#include <mutex>

#include "vulkan/adapter.h"
#include "vulkan/switches.h"

namespace scoria::vulkan {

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
