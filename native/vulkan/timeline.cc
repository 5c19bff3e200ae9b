#include "vulkan/timeline.h"

namespace scoria::vulkan {
namespace {

constexpr uint64_t kPollNanoseconds = 2'000'000;

}  // namespace

Timeline::Timeline(Device& device) : device_(device) {
  const VkSemaphoreTypeCreateInfo type{VK_STRUCTURE_TYPE_SEMAPHORE_TYPE_CREATE_INFO, nullptr,
                                       VK_SEMAPHORE_TYPE_TIMELINE};
  const VkSemaphoreCreateInfo request{VK_STRUCTURE_TYPE_SEMAPHORE_CREATE_INFO, &type};
  semaphore_ = device.create(device.vk.vkCreateSemaphore, device.vk.vkDestroySemaphore, request, "create a semaphore");
}

uint64_t Timeline::reached() const {
  uint64_t count = 0;
  device_.check(device_.vk.vkGetSemaphoreCounterValue(device_.handle, semaphore_, &count), "follow the device's work");
  // Some drivers report a reset only by signalling every value at once.
  if (count == UINT64_MAX) device_.lose(VK_ERROR_DEVICE_LOST, "follow the device's work");
  return std::max(count, awaited_.load());
}

void Timeline::await(uint64_t count, Cancel cancel) const {
  VkSemaphore semaphore = semaphore_;
  const VkSemaphoreWaitInfo request{VK_STRUCTURE_TYPE_SEMAPHORE_WAIT_INFO, nullptr, 0, 1, &semaphore, &count};
  VkResult result = VK_TIMEOUT;
  while ((result = device_.vk.vkWaitSemaphores(device_.handle, &request, kPollNanoseconds)) == VK_TIMEOUT) {
    cancel.check();
    device_.checkHealth();
  }
  device_.check(feignsLoss_ ? VK_ERROR_DEVICE_LOST : result, "wait for the device");
  // A wait on a lost device may report success.
  if (reached() < count) awaited_ = count;
}

}  // namespace scoria::vulkan
