// Vulkan's entry points, found at run time so that a machine without Vulkan can still use the CPU.
#pragma once

#define VK_NO_PROTOTYPES
#include <vulkan/vulkan_core.h>

#include <type_traits>
#include <vector>

#include "base/error.h"

namespace scoria::vulkan {

#define SCORIA_VK_GLOBAL(X)                 \
  X(vkCreateInstance)                       \
  X(vkEnumerateInstanceExtensionProperties) \
  X(vkEnumerateInstanceLayerProperties)     \
  X(vkEnumerateInstanceVersion)

#ifdef SCORIA_MATRICES
#define SCORIA_VK_MATRICES(X)                                           \
  X(vkGetPhysicalDeviceCooperativeMatrixFlexibleDimensionsPropertiesNV) \
  X(vkGetPhysicalDeviceCooperativeMatrixPropertiesKHR)
#else
#define SCORIA_VK_MATRICES(X)
#endif

#define SCORIA_VK_INSTANCE(X)             \
  SCORIA_VK_MATRICES(X)                   \
  X(vkCreateDebugUtilsMessengerEXT)       \
  X(vkCreateDevice)                       \
  X(vkDestroyDebugUtilsMessengerEXT)      \
  X(vkDestroyInstance)                    \
  X(vkEnumerateDeviceExtensionProperties) \
  X(vkEnumeratePhysicalDevices)           \
  X(vkGetDeviceProcAddr)                  \
  X(vkGetPhysicalDeviceFeatures2)         \
  X(vkGetPhysicalDeviceMemoryProperties)  \
  X(vkGetPhysicalDeviceMemoryProperties2) \
  X(vkGetPhysicalDeviceProperties)        \
  X(vkGetPhysicalDeviceProperties2)       \
  X(vkGetPhysicalDeviceQueueFamilyProperties)

#define SCORIA_VK_DEVICE(X)               \
  X(vkAllocateCommandBuffers)             \
  X(vkAllocateMemory)                     \
  X(vkBeginCommandBuffer)                 \
  X(vkBindBufferMemory)                   \
  X(vkCmdBindPipeline)                    \
  X(vkCmdCopyBuffer)                      \
  X(vkCmdDispatch)                        \
  X(vkCmdExecuteCommands)                 \
  X(vkCmdPipelineBarrier)                 \
  X(vkCmdPushConstants)                   \
  X(vkCmdResetQueryPool)                  \
  X(vkCmdWriteTimestamp)                  \
  X(vkCreateBuffer)                       \
  X(vkCreateCommandPool)                  \
  X(vkCreateComputePipelines)             \
  X(vkCreatePipelineCache)                \
  X(vkCreatePipelineLayout)               \
  X(vkCreateQueryPool)                    \
  X(vkCreateSemaphore)                    \
  X(vkCreateShaderModule)                 \
  X(vkDestroyBuffer)                      \
  X(vkDestroyCommandPool)                 \
  X(vkDestroyDevice)                      \
  X(vkDestroyPipeline)                    \
  X(vkDestroyPipelineCache)               \
  X(vkDestroyPipelineLayout)              \
  X(vkDestroyQueryPool)                   \
  X(vkDestroySemaphore)                   \
  X(vkDestroyShaderModule)                \
  X(vkDeviceWaitIdle)                     \
  X(vkEndCommandBuffer)                   \
  X(vkFreeMemory)                         \
  X(vkGetBufferDeviceAddress)             \
  X(vkGetBufferMemoryRequirements)        \
  X(vkGetDeviceQueue)                     \
  X(vkGetPipelineCacheData)               \
  X(vkGetPipelineExecutableStatisticsKHR) \
  X(vkGetQueryPoolResults)                \
  X(vkGetSemaphoreCounterValue)           \
  X(vkInvalidateMappedMemoryRanges)       \
  X(vkMapMemory)                          \
  X(vkMergePipelineCaches)                \
  X(vkQueueSubmit)                        \
  X(vkResetCommandPool)                   \
  X(vkWaitSemaphores)

struct Functions {
  // Throws NoDevice if the machine has no Vulkan loader.
  void loadGlobal();
  void loadInstance(VkInstance instance);
  void loadDevice(VkDevice device);

  PFN_vkGetInstanceProcAddr vkGetInstanceProcAddr = nullptr;
#define X(name) PFN_##name name = nullptr;
  SCORIA_VK_GLOBAL(X)
  SCORIA_VK_INSTANCE(X)
  SCORIA_VK_DEVICE(X)
#undef X
};

std::string describe(VkResult result);

// Vulkan's two-call protocol for lists, whose items start as the blank. A failure gives none.
template <class Item, class Function, class... Arguments>
std::vector<Item> enumerateLike(const Item& blank, Function function, Arguments... arguments) {
  uint32_t count = 0;
  const auto call = [&](Item* items) {
    if constexpr (std::is_void_v<decltype(function(arguments..., &count, items))>)
      function(arguments..., &count, items);
    else if (function(arguments..., &count, items) < VK_SUCCESS) count = 0;
  };
  if (function != nullptr) call(nullptr);
  std::vector<Item> items(count, blank);
  if (count > 0) call(items.data());
  items.resize(count);
  return items;
}

template <class Item, class Function, class... Arguments>
std::vector<Item> enumerate(Function function, Arguments... arguments) {
  return enumerateLike(Item{}, function, arguments...);
}

template <class Properties>
Properties propertiesOf(const Functions& vk, VkPhysicalDevice device, VkStructureType type) {
  Properties properties{type};
  VkPhysicalDeviceProperties2 all{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_PROPERTIES_2, &properties};
  vk.vkGetPhysicalDeviceProperties2(device, &all);
  return properties;
}

bool hasExtension(const std::vector<VkExtensionProperties>& extensions, const char* name);

}  // namespace scoria::vulkan
