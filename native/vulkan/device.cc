#include "vulkan/device.h"

#include "vulkan/matrix_unit.h"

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

  const std::array priorities{0.5F, 0.5F};
  const VkDeviceQueueCreateInfo queues{.sType = VK_STRUCTURE_TYPE_DEVICE_QUEUE_CREATE_INFO,
                                       .queueFamilyIndex = adapter.queueFamily,
                                       .queueCount = adapter.queues,
                                       .pQueuePriorities = priorities.data()};
  std::vector<const char*> extensions;
  if (adapter.isPortabilitySubset) extensions.push_back("VK_KHR_portability_subset");
  if (adapter.hasBudget) extensions.push_back(VK_EXT_MEMORY_BUDGET_EXTENSION_NAME);
  VkPhysicalDevicePipelineExecutablePropertiesFeaturesKHR statistics{
      VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_PIPELINE_EXECUTABLE_PROPERTIES_FEATURES_KHR, nullptr, VK_TRUE};
  if (!switches.statisticsFile.empty()) {
    require(adapter.hasStatistics, Status::Argument, "SCORIA_VULKAN_STATISTICS is set, but ", info.name, " keeps none");
    extensions.push_back(VK_KHR_PIPELINE_EXECUTABLE_PROPERTIES_EXTENSION_NAME);
    statistics.pNext = std::exchange(v12.pNext, &statistics);
  }
  MatrixFeatures matrices;
  matrices.enable(adapter.matrixUnit, v12, extensions);
  const VkDeviceCreateInfo request{.sType = VK_STRUCTURE_TYPE_DEVICE_CREATE_INFO,
                                   .pNext = &v10,
                                   .queueCreateInfoCount = 1,
                                   .pQueueCreateInfos = &queues,
                                   .enabledExtensionCount = static_cast<uint32_t>(extensions.size()),
                                   .ppEnabledExtensionNames = extensions.data()};
  const VkResult result = vk.vkCreateDevice(adapter.handle, &request, nullptr, &handle);
  require(result == VK_SUCCESS, Status::NoDevice, info.spec, " (", info.name, ") did not open: ", describe(result));
  vk.loadDevice(handle);
  vk.vkGetDeviceQueue(handle, adapter.queueFamily, 0, &queues_[Work]);
  vk.vkGetDeviceQueue(handle, adapter.queueFamily, adapter.queues - 1, &queues_[Copies]);
}

VkResult Device::submit(Queue queue, const VkSubmitInfo& request) {
  const std::lock_guard lock(queueMutex_);
  return vk.vkQueueSubmit(queues_[queue], 1, &request, VK_NULL_HANDLE);
}

void Device::awaitIdle() noexcept {
  const std::lock_guard lock(queueMutex_);
  vk.vkDeviceWaitIdle(handle);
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
