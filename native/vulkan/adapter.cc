#include "vulkan/adapter.h"

#include "vulkan/matrix_unit.h"

namespace scoria::vulkan {
namespace {

DeviceInfo::Kind kindOf(VkPhysicalDeviceType type) {
  switch (type) {
    case VK_PHYSICAL_DEVICE_TYPE_DISCRETE_GPU: return DeviceInfo::DiscreteGpu;
    case VK_PHYSICAL_DEVICE_TYPE_INTEGRATED_GPU: return DeviceInfo::IntegratedGpu;
    case VK_PHYSICAL_DEVICE_TYPE_CPU: return DeviceInfo::Software;
    default: return DeviceInfo::OtherGpu;
  }
}

// The names of the required features that the device lacks.
std::string missingFeatures(const Functions& vk, VkPhysicalDevice device) {
  VkPhysicalDeviceVulkan12Features v12{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_2_FEATURES};
  VkPhysicalDeviceVulkan11Features v11{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_1_FEATURES, &v12};
  VkPhysicalDeviceFeatures2 v10{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_FEATURES_2, &v11};
  vk.vkGetPhysicalDeviceFeatures2(device, &v10);
  std::string missing;
  const auto need = [&](VkBool32 present, const char* name) {
    if (present == VK_FALSE) missing += text(missing.empty() ? "" : ", ", name);
  };
  need(v10.features.shaderInt64, "shaderInt64");
  need(v11.storageBuffer16BitAccess, "storageBuffer16BitAccess");
  need(v12.storageBuffer8BitAccess, "storageBuffer8BitAccess");
  need(v12.bufferDeviceAddress, "bufferDeviceAddress");
  need(v12.timelineSemaphore, "timelineSemaphore");
  return missing;
}

int64_t countMultiprocessors(const Functions& vk, VkPhysicalDevice device,
                             const std::vector<VkExtensionProperties>& extensions) {
  if (hasExtension(extensions, VK_NV_SHADER_SM_BUILTINS_EXTENSION_NAME)) {
    constexpr auto kType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SHADER_SM_BUILTINS_PROPERTIES_NV;
    return propertiesOf<VkPhysicalDeviceShaderSMBuiltinsPropertiesNV>(vk, device, kType).shaderSMCount;
  }
  if (hasExtension(extensions, VK_AMD_SHADER_CORE_PROPERTIES_2_EXTENSION_NAME)) {
    constexpr auto kType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SHADER_CORE_PROPERTIES_2_AMD;
    return propertiesOf<VkPhysicalDeviceShaderCoreProperties2AMD>(vk, device, kType).activeComputeUnitCount;
  }
  return 0;
}

void readExtensions(const Functions& vk, Adapter& adapter, const std::vector<VkExtensionProperties>& extensions) {
  adapter.isPortabilitySubset = hasExtension(extensions, "VK_KHR_portability_subset");
  adapter.hasBudget = hasExtension(extensions, VK_EXT_MEMORY_BUDGET_EXTENSION_NAME);
  adapter.hasStatistics = hasExtension(extensions, VK_KHR_PIPELINE_EXECUTABLE_PROPERTIES_EXTENSION_NAME);
  if (hasExtension(extensions, VK_EXT_PCI_BUS_INFO_EXTENSION_NAME)) {
    constexpr auto kType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_PCI_BUS_INFO_PROPERTIES_EXT;
    const auto bus = propertiesOf<VkPhysicalDevicePCIBusInfoPropertiesEXT>(vk, adapter.handle, kType);
    adapter.busAddress = text(bus.pciDomain, ":", bus.pciBus, ":", bus.pciDevice, ".", bus.pciFunction);
  }
  if (hasExtension(extensions, VK_EXT_SUBGROUP_SIZE_CONTROL_EXTENSION_NAME)) {
    constexpr auto kType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SUBGROUP_SIZE_CONTROL_PROPERTIES;
    adapter.leastSubgroupSize =
        propertiesOf<VkPhysicalDeviceSubgroupSizeControlProperties>(vk, adapter.handle, kType).minSubgroupSize;
  }
  if (hasExtension(extensions, VK_KHR_SHADER_INTEGER_DOT_PRODUCT_EXTENSION_NAME)) {
    constexpr auto kType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SHADER_INTEGER_DOT_PRODUCT_PROPERTIES;
    const auto dots = propertiesOf<VkPhysicalDeviceShaderIntegerDotProductProperties>(vk, adapter.handle, kType);
    adapter.multipliesMixedBytes = dots.integerDotProduct4x8BitPackedMixedSignednessAccelerated == VK_TRUE;
  }
}

void readProperties(const Functions& vk, Adapter& adapter) {
  const auto extensions = enumerate<VkExtensionProperties>(vk.vkEnumerateDeviceExtensionProperties, adapter.handle,
                                                           static_cast<const char*>(nullptr));
  readExtensions(vk, adapter, extensions);

  VkPhysicalDeviceMaintenance4Properties buffers{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_MAINTENANCE_4_PROPERTIES};
  buffers.maxBufferSize = UINT64_MAX;
  VkPhysicalDeviceVulkan12Properties v12{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_2_PROPERTIES};
  if (hasExtension(extensions, VK_KHR_MAINTENANCE_4_EXTENSION_NAME)) v12.pNext = &buffers;
  VkPhysicalDeviceVulkan11Properties v11{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_1_PROPERTIES, &v12};
  VkPhysicalDeviceProperties2 v10{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_PROPERTIES_2, &v11};
  vk.vkGetPhysicalDeviceProperties2(adapter.handle, &v10);
  vk.vkGetPhysicalDeviceMemoryProperties(adapter.handle, &adapter.memory);

  adapter.info.detail += text(", ", v12.driverName, " ", v12.driverInfo);
  const VkPhysicalDeviceProperties& properties = v10.properties;
  const VkPhysicalDeviceLimits& limits = properties.limits;
  adapter.vendor = properties.vendorID;
  adapter.driver = v12.driverID;
  std::ranges::copy(v11.deviceUUID, adapter.uuid.begin());
  adapter.multiprocessors = countMultiprocessors(vk, adapter.handle, extensions);
  adapter.limits = {std::min(limits.maxComputeWorkGroupInvocations, limits.maxComputeWorkGroupSize[0]),
                    limits.maxComputeSharedMemorySize};
  adapter.subgroupSize = v11.subgroupSize;
  adapter.matrixUnit = findMatrixUnit(vk, adapter, extensions);
  adapter.cacheHeader = {sizeof adapter.cacheHeader, VK_PIPELINE_CACHE_HEADER_VERSION_ONE, properties.vendorID,
                         properties.deviceID};
  std::ranges::copy(properties.pipelineCacheUUID, adapter.cacheHeader.pipelineCacheUUID);
  adapter.nanosecondsPerTick = limits.timestampPeriod;
  adapter.largestAllocation = std::min(v11.maxMemoryAllocationSize, buffers.maxBufferSize);
  // Where modes cannot be set for one width alone, setting them for F32 is invalid.
  constexpr auto kTied = VK_SHADER_FLOAT_CONTROLS_INDEPENDENCE_NONE;
  adapter.floatControls = {
      .keepsSpecialValues = v12.shaderSignedZeroInfNanPreserveFloat32 == VK_TRUE,
      .roundsToEven = v12.shaderRoundingModeRTEFloat32 == VK_TRUE && v12.roundingModeIndependence != kTied,
  };
}

uint32_t usefulQueues(const VkQueueFamilyProperties& family) {
  return (family.queueFlags & VK_QUEUE_COMPUTE_BIT) != 0 ? std::min(family.queueCount, 2U) : 0;
}

// Long work on the queue that draws the desktop would freeze it.
std::tuple<bool, bool, uint32_t> meritOf(const VkQueueFamilyProperties& family) {
  return {usefulQueues(family) > 0, (family.queueFlags & VK_QUEUE_GRAPHICS_BIT) == 0, usefulQueues(family)};
}

}  // namespace

Adapter inspect(const Functions& vk, VkPhysicalDevice device) {
  VkPhysicalDeviceProperties properties;
  vk.vkGetPhysicalDeviceProperties(device, &properties);
  const uint32_t version = properties.apiVersion;
  Adapter adapter{device,
                  {.name = properties.deviceName,
                   .detail = text("Vulkan ", VK_API_VERSION_MAJOR(version), ".", VK_API_VERSION_MINOR(version)),
                   .kind = kindOf(properties.deviceType)},
                  version};
  if (version < VK_API_VERSION_1_2) {
    adapter.info.problem = "its driver is older than Vulkan 1.2";
    return adapter;
  }
  readProperties(vk, adapter);

  const auto families = enumerate<VkQueueFamilyProperties>(vk.vkGetPhysicalDeviceQueueFamilyProperties, device);
  const auto family = std::ranges::max_element(families, {}, meritOf);
  if (const std::string missing = missingFeatures(vk, device); !missing.empty()) {
    adapter.info.problem = "it lacks " + missing;
  } else if (family == families.end() || usefulQueues(*family) == 0) {
    adapter.info.problem = "it has no compute queue";
  } else {
    adapter.queueFamily = static_cast<uint32_t>(family - families.begin());
    adapter.queues = usefulQueues(*family);
    adapter.timestampBits = family->timestampValidBits;
  }
  return adapter;
}

void clampLimits(Adapter& adapter) {
  adapter.limits = {};
  adapter.largestAllocation = std::min<uint64_t>(adapter.largestAllocation, 1 << 30);
}

}  // namespace scoria::vulkan
