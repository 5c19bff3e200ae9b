#include "vulkan/instance.h"

#include <cstdio>

namespace scoria::vulkan {
namespace {

constexpr const char* kValidationLayer = "VK_LAYER_KHRONOS_validation";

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

void readProperties(const Functions& vk, Adapter& adapter) {
  const auto extensions = enumerate<VkExtensionProperties>(vk.vkEnumerateDeviceExtensionProperties, adapter.handle,
                                                           static_cast<const char*>(nullptr));
  adapter.isPortabilitySubset = hasExtension(extensions, "VK_KHR_portability_subset");

  VkPhysicalDeviceMaintenance4Properties buffers{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_MAINTENANCE_4_PROPERTIES};
  buffers.maxBufferSize = UINT64_MAX;
  VkPhysicalDeviceVulkan12Properties v12{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_2_PROPERTIES};
  if (hasExtension(extensions, VK_KHR_MAINTENANCE_4_EXTENSION_NAME)) v12.pNext = &buffers;
  VkPhysicalDeviceVulkan11Properties v11{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_1_PROPERTIES, &v12};
  VkPhysicalDeviceProperties2 v10{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_PROPERTIES_2, &v11};
  vk.vkGetPhysicalDeviceProperties2(adapter.handle, &v10);
  vk.vkGetPhysicalDeviceMemoryProperties(adapter.handle, &adapter.memory);

  adapter.info.detail += text(", ", v12.driverName, " ", v12.driverInfo);
  adapter.nanosecondsPerTick = v10.properties.limits.timestampPeriod;
  adapter.largestAllocation = std::min(v11.maxMemoryAllocationSize, buffers.maxBufferSize);
  // Where modes cannot be set for one width alone, setting them for F32 is invalid.
  constexpr auto kTied = VK_SHADER_FLOAT_CONTROLS_INDEPENDENCE_NONE;
  adapter.floatControls = {
      .keepsSpecialValues = v12.shaderSignedZeroInfNanPreserveFloat32 == VK_TRUE,
      .keepsSubnormals = v12.shaderDenormPreserveFloat32 == VK_TRUE && v12.denormBehaviorIndependence != kTied,
      .roundsToEven = v12.shaderRoundingModeRTEFloat32 == VK_TRUE && v12.roundingModeIndependence != kTied,
  };
}

Adapter inspect(const Functions& vk, VkPhysicalDevice device, size_t index) {
  VkPhysicalDeviceProperties properties;
  vk.vkGetPhysicalDeviceProperties(device, &properties);
  const uint32_t version = properties.apiVersion;
  Adapter adapter{device,
                  {.spec = text("vulkan:", index),
                   .name = properties.deviceName,
                   .detail = text("Vulkan ", VK_API_VERSION_MAJOR(version), ".", VK_API_VERSION_MINOR(version)),
                   .kind = kindOf(properties.deviceType)}};
  if (version < VK_API_VERSION_1_2) {
    adapter.info.problem = "its driver is older than Vulkan 1.2";
    return adapter;
  }
  readProperties(vk, adapter);

  const auto families = enumerate<VkQueueFamilyProperties>(vk.vkGetPhysicalDeviceQueueFamilyProperties, device);
  const auto family =
      std::ranges::find_if(families, [](const auto& one) { return (one.queueFlags & VK_QUEUE_COMPUTE_BIT) != 0; });
  if (const std::string missing = missingFeatures(vk, device); !missing.empty()) {
    adapter.info.problem = "it lacks " + missing;
  } else if (family == families.end()) {
    adapter.info.problem = "it has no compute queue";
  } else {
    adapter.queueFamily = static_cast<uint32_t>(family - families.begin());
    adapter.timestampBits = family->timestampValidBits;
  }
  return adapter;
}

}  // namespace

Instance::Instance(const Switches& switches) : switches_(switches) {
  vk_.loadGlobal();
  uint32_t version = 0;
  vk_.vkEnumerateInstanceVersion(&version);
  require(version >= VK_API_VERSION_1_2, Status::NoDevice, "the Vulkan loader is older than Vulkan 1.2");

  const VkApplicationInfo application{
      .sType = VK_STRUCTURE_TYPE_APPLICATION_INFO, .pEngineName = "Scoria", .apiVersion = VK_API_VERSION_1_2};
  VkInstanceCreateInfo create{.sType = VK_STRUCTURE_TYPE_INSTANCE_CREATE_INFO, .pApplicationInfo = &application};
  std::vector<const char*> extensions;
  const auto offered =
      enumerate<VkExtensionProperties>(vk_.vkEnumerateInstanceExtensionProperties, static_cast<const char*>(nullptr));
  if (hasExtension(offered, VK_KHR_PORTABILITY_ENUMERATION_EXTENSION_NAME)) {
    extensions.push_back(VK_KHR_PORTABILITY_ENUMERATION_EXTENSION_NAME);
    create.flags = VK_INSTANCE_CREATE_ENUMERATE_PORTABILITY_BIT_KHR;
  }

  // General messages are the loader's, about other drivers on the machine.
  const VkDebugUtilsMessengerCreateInfoEXT listen{
      .sType = VK_STRUCTURE_TYPE_DEBUG_UTILS_MESSENGER_CREATE_INFO_EXT,
      .messageSeverity =
          VK_DEBUG_UTILS_MESSAGE_SEVERITY_WARNING_BIT_EXT | VK_DEBUG_UTILS_MESSAGE_SEVERITY_ERROR_BIT_EXT,
      .messageType = VK_DEBUG_UTILS_MESSAGE_TYPE_VALIDATION_BIT_EXT | VK_DEBUG_UTILS_MESSAGE_TYPE_PERFORMANCE_BIT_EXT,
      .pfnUserCallback = onMessage,
      .pUserData = this};
  if (switches.validates) {
    const auto isValidation = [](const auto& layer) { return std::strcmp(layer.layerName, kValidationLayer) == 0; };
    require(std::ranges::any_of(enumerate<VkLayerProperties>(vk_.vkEnumerateInstanceLayerProperties), isValidation),
            Status::NoDevice, "SCORIA_VULKAN_VALIDATE is set, but ", kValidationLayer, " is not installed");
    extensions.push_back(VK_EXT_DEBUG_UTILS_EXTENSION_NAME);
    create.pNext = &listen;
    create.enabledLayerCount = 1;
    create.ppEnabledLayerNames = &kValidationLayer;
  }
  create.enabledExtensionCount = static_cast<uint32_t>(extensions.size());
  create.ppEnabledExtensionNames = extensions.data();

  VkResult result = vk_.vkCreateInstance(&create, nullptr, &instance_);
  require(result == VK_SUCCESS, Status::NoDevice, "Vulkan did not start: ", describe(result));
  vk_.loadInstance(instance_);
  if (switches.validates) result = vk_.vkCreateDebugUtilsMessengerEXT(instance_, &listen, nullptr, &messenger_);
  if (result != VK_SUCCESS) {
    vk_.vkDestroyInstance(instance_, nullptr);
    fail(Status::NoDevice, "Vulkan's validation did not start: ", describe(result));
  }
}

Instance::~Instance() {
  if (messenger_ != VK_NULL_HANDLE) vk_.vkDestroyDebugUtilsMessengerEXT(instance_, messenger_, nullptr);
  vk_.vkDestroyInstance(instance_, nullptr);
}

std::vector<Adapter> Instance::adapters() const {
  std::vector<Adapter> adapters;
  for (VkPhysicalDevice device : enumerate<VkPhysicalDevice>(vk_.vkEnumeratePhysicalDevices, instance_)) {
    adapters.push_back(inspect(vk_, device, adapters.size()));
  }
  return adapters;
}

void Instance::checkMessages() {
  if (!hasMessage_) return;
  const std::lock_guard lock(mutex_);
  require(!hasMessage_.exchange(false), Status::Internal, "Vulkan validation: ", firstMessage_.data());
}

VkBool32 Instance::onMessage(VkDebugUtilsMessageSeverityFlagBitsEXT /*severity*/,
                             VkDebugUtilsMessageTypeFlagsEXT /*types*/,
                             const VkDebugUtilsMessengerCallbackDataEXT* data, void* self) noexcept {
  auto& instance = *static_cast<Instance*>(self);
  const std::lock_guard lock(instance.mutex_);
  if (!instance.hasMessage_.exchange(true)) {
    std::snprintf(instance.firstMessage_.data(), instance.firstMessage_.size(), "%s", data->pMessage);
  }
  return VK_FALSE;
}

}  // namespace scoria::vulkan
