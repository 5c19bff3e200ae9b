#include "vulkan/loader.h"

#include <dlfcn.h>
#include <link.h>

#include <algorithm>
#include <cstring>
#include <span>

namespace scoria::vulkan {
namespace {

// The first object listed is the program, which names a dynamic linker unless it is static.
bool isLinkedStatically() {
  const auto inspect = [](dl_phdr_info* program, size_t /*size*/, void* /*data*/) {
    const auto namesLinker = [](const ElfW(Phdr) & header) { return header.p_type == PT_INTERP; };
    return std::ranges::any_of(std::span(program->dlpi_phdr, program->dlpi_phnum), namesLinker) ? 1 : -1;
  };
  return dl_iterate_phdr(inspect, nullptr) < 0;
}

}  // namespace

void Functions::loadGlobal() {
  // There dlopen succeeds, but brings in a second C library, in which the driver crashes.
  require(!isLinkedStatically(), Status::NoDevice,
          "the program is linked statically, so it cannot load a Vulkan driver: link it without -static to use a GPU");
  // Never closed: drivers leave threads and exit handlers behind.
  void* library = dlopen("libvulkan.so.1", RTLD_NOW | RTLD_LOCAL);
  if (library == nullptr) {
    const char* reason = dlerror();
    fail(Status::NoDevice,
         "the Vulkan loader is not installed, or is damaged: ", reason != nullptr ? reason : "libvulkan.so.1");
  }
  vkGetInstanceProcAddr = reinterpret_cast<PFN_vkGetInstanceProcAddr>(dlsym(library, "vkGetInstanceProcAddr"));
  require(vkGetInstanceProcAddr != nullptr, Status::NoDevice, "libvulkan.so.1 is not a Vulkan loader");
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
