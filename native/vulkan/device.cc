#include "vulkan/device.h"

namespace scoria::vulkan {

Device::Device(Instance& instance, Adapter chosen)
    : switches(instance.switches()), adapter(std::move(chosen)), vk(instance.functions()), instance_(instance) {
  const DeviceInfo& info = adapter.info;
  require(info.problem.empty(), Status::NoDevice, info.spec, " (", info.name, ") cannot be used: ", info.problem);

  VkPhysicalDeviceVulkan12Features v12{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_2_FEATURES};
  v12.storageBuffer8BitAccess = VK_TRUE;
  v12.bufferDeviceAddress = VK_TRUE;
  v12.timelineSemaphore = VK_TRUE;
  VkPhysicalDeviceVulkan11Features v11{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_1_FEATURES, &v12};
  v11.storageBuffer16BitAccess = VK_TRUE;
  VkPhysicalDeviceFeatures2 v10{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_FEATURES_2, &v11};
  v10.features.shaderInt64 = VK_TRUE;

  const float priority = 0.5F;
  const VkDeviceQueueCreateInfo queues{.sType = VK_STRUCTURE_TYPE_DEVICE_QUEUE_CREATE_INFO,
                                       .queueFamilyIndex = adapter.queueFamily,
                                       .queueCount = 1,
                                       .pQueuePriorities = &priority};
  const char* subset = "VK_KHR_portability_subset";
  const VkDeviceCreateInfo request{.sType = VK_STRUCTURE_TYPE_DEVICE_CREATE_INFO,
                                   .pNext = &v10,
                                   .queueCreateInfoCount = 1,
                                   .pQueueCreateInfos = &queues,
                                   .enabledExtensionCount = adapter.isPortabilitySubset ? 1U : 0U,
                                   .ppEnabledExtensionNames = &subset};
  const VkResult result = vk.vkCreateDevice(adapter.handle, &request, nullptr, &handle);
  require(result == VK_SUCCESS, Status::NoDevice, info.spec, " (", info.name, ") did not open: ", describe(result));
  vk.loadDevice(handle);
  vk.vkGetDeviceQueue(handle, adapter.queueFamily, 0, &queue);
}

void Device::check(VkResult result, const char* action) {
  if (result == VK_SUCCESS) return;
  if (result == VK_ERROR_DEVICE_LOST) lose(result, action);
  const bool exhausted = result == VK_ERROR_OUT_OF_HOST_MEMORY || result == VK_ERROR_OUT_OF_DEVICE_MEMORY ||
                         result == VK_ERROR_TOO_MANY_OBJECTS || result == VK_ERROR_MEMORY_MAP_FAILED;
  fail(exhausted ? Status::OutOfMemory : Status::Internal, "Vulkan could not ", action, ": ", describe(result));
}

void Device::lose(VkResult result, const char* action) {
  const std::lock_guard lock(mutex_);
  if (!lost_) loss_ = text("Vulkan could not ", action, ": ", describe(result));
  lost_ = true;
  fail(Status::DeviceLost, loss_);
}

void Device::checkHealth() {
  if (lost_) fail(Status::DeviceLost, loss_);
  instance_.checkMessages();
}

}  // namespace scoria::vulkan
