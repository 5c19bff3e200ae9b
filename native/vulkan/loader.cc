#include "vulkan/loader.h"

#include <algorithm>
#include <cstring>

#include "os/environment.h"

namespace scoria::vulkan {

void Functions::loadGlobal() {
  vkGetInstanceProcAddr = reinterpret_cast<PFN_vkGetInstanceProcAddr>(os::loadVulkan());
#define X(name)                                                               \
  name = reinterpret_cast<PFN_##name>(vkGetInstanceProcAddr(nullptr, #name)); \
  require(name != nullptr, Status::NoDevice, "the Vulkan loader is too old: it lacks " #name);
  SCORIA_VK_GLOBAL(X)
#undef X
}

void Functions::loadInstance(VkInstance instance) {
#define X(name) name = reinterpret_cast<PFN_##name>(vkGetInstanceProcAddr(instance, #name));
  SCORIA_VK_INSTANCE(X)
#undef X
}

void Functions::loadDevice(VkDevice device) {
#define X(name) name = reinterpret_cast<PFN_##name>(vkGetDeviceProcAddr(device, #name));
  SCORIA_VK_DEVICE(X)
#undef X
}

std::string describe(VkResult result) {
  switch (result) {
    case VK_ERROR_OUT_OF_HOST_MEMORY: return "out of host memory";
    case VK_ERROR_OUT_OF_DEVICE_MEMORY: return "out of device memory";
    case VK_ERROR_INITIALIZATION_FAILED: return "initialization failed";
    case VK_ERROR_DEVICE_LOST: return "the device was lost";
    case VK_ERROR_MEMORY_MAP_FAILED: return "memory could not be mapped";
    case VK_ERROR_LAYER_NOT_PRESENT: return "a layer could not be loaded";
    case VK_ERROR_INCOMPATIBLE_DRIVER: return "no compatible driver is installed";
    case VK_ERROR_TOO_MANY_OBJECTS: return "too many objects";
    default: return text("VkResult ", static_cast<int>(result));
  }
}

bool hasExtension(const std::vector<VkExtensionProperties>& extensions, const char* name) {
  return std::ranges::any_of(extensions, [&](const auto& one) { return std::strcmp(one.extensionName, name) == 0; });
}

}  // namespace scoria::vulkan
