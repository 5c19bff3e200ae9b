#include "vulkan/instance.h"

#include <cstdio>

#include "vulkan/identity.h"

namespace scoria::vulkan {
namespace {

constexpr const char* kValidationLayer = "VK_LAYER_KHRONOS_validation";

// The loader rescans, loads and unloads drivers and layers as instances come and go, and not every version does so
// safely from several threads.
std::mutex& loaderMutex() {
  static std::mutex mutex;
  return mutex;
}

// The loader unloads the drivers with the last instance. Loading them again is slow, and can use up the process's
// static thread-local storage, after which a driver is not found. So one instance, which has no device, never goes.
void keepDriversLoaded(const Functions& vk, const VkInstanceCreateInfo& like) {
  static constinit VkInstance keeper = nullptr;
  const VkInstanceCreateInfo create{.sType = like.sType,
                                    .flags = like.flags,
                                    .pApplicationInfo = like.pApplicationInfo,
                                    .enabledExtensionCount = like.enabledExtensionCount,
                                    .ppEnabledExtensionNames = like.ppEnabledExtensionNames};
  if (keeper == nullptr && vk.vkCreateInstance(&create, nullptr, &keeper) != VK_SUCCESS) keeper = nullptr;
}

}  // namespace

Instance::Instance(const Switches& switches) : switches_(switches) {
  const std::lock_guard lock(loaderMutex());
  vk_.loadGlobal();
  uint32_t version = 0;
  vk_.vkEnumerateInstanceVersion(&version);
  require(version >= VK_API_VERSION_1_2, Status::NoDevice, "the Vulkan loader is older than Vulkan 1.2");

  // Only coopmat2 needs more than Vulkan 1.2.
  const VkApplicationInfo application{
      .sType = VK_STRUCTURE_TYPE_APPLICATION_INFO, .pEngineName = "Scoria", .apiVersion = VK_API_VERSION_1_3};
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
  constexpr auto kSynchronization = VK_VALIDATION_FEATURE_ENABLE_SYNCHRONIZATION_VALIDATION_EXT;
  const VkValidationFeaturesEXT checks{VK_STRUCTURE_TYPE_VALIDATION_FEATURES_EXT, &listen, 1, &kSynchronization};
  if (switches.validates) {
    const auto isValidation = [](const auto& layer) { return std::strcmp(layer.layerName, kValidationLayer) == 0; };
    require(std::ranges::any_of(enumerate<VkLayerProperties>(vk_.vkEnumerateInstanceLayerProperties), isValidation),
            Status::NoDevice, "SCORIA_VULKAN_VALIDATE is set, but ", kValidationLayer, " is not installed");
    extensions.push_back(VK_EXT_DEBUG_UTILS_EXTENSION_NAME);
    create.pNext = &checks;
    create.enabledLayerCount = 1;
    create.ppEnabledLayerNames = &kValidationLayer;
  }
  create.enabledExtensionCount = static_cast<uint32_t>(extensions.size());
  create.ppEnabledExtensionNames = extensions.data();

  VkResult result = vk_.vkCreateInstance(&create, nullptr, &instance_);
  // Some loaders take a manifest that they cannot parse for a lack of memory.
  require(result == VK_SUCCESS, Status::NoDevice, "Vulkan did not start: ", describe(result),
          result == VK_ERROR_OUT_OF_HOST_MEMORY ? ", or a driver's manifest is damaged" : "");
  vk_.loadInstance(instance_);
  keepDriversLoaded(vk_, create);
  if (switches.validates) result = vk_.vkCreateDebugUtilsMessengerEXT(instance_, &listen, nullptr, &messenger_);
  if (result != VK_SUCCESS) {
    vk_.vkDestroyInstance(instance_, nullptr);
    fail(Status::NoDevice, "Vulkan's validation did not start: ", describe(result));
  }
}

Instance::~Instance() {
  const std::lock_guard lock(loaderMutex());
  if (messenger_ != VK_NULL_HANDLE) vk_.vkDestroyDebugUtilsMessengerEXT(instance_, messenger_, nullptr);
  vk_.vkDestroyInstance(instance_, nullptr);
}

std::vector<Adapter> Instance::adapters() const {
  const std::lock_guard lock(loaderMutex());
  std::vector<Adapter> adapters;
  for (VkPhysicalDevice device : enumerate<VkPhysicalDevice>(vk_.vkEnumeratePhysicalDevices, instance_)) {
    adapters.push_back(inspect(vk_, device));
    if (switches_.clampsLimits) clampLimits(adapters.back());
  }
  dropDuplicates(adapters);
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
