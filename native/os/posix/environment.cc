#include "os/environment.h"

#include <dlfcn.h>
#ifdef __linux__
#include <link.h>
#endif

#include <algorithm>
#include <array>
#include <cstdlib>
#include <span>

#include "base/error.h"

namespace scoria::os {
namespace {

#ifdef __APPLE__
// macOS searches neither the SDK's folder nor Homebrew's. MoltenVK also works without a loader.
constexpr std::array kVulkanLibraries{
    "libvulkan.1.dylib", "/usr/local/lib/libvulkan.1.dylib", "/opt/homebrew/lib/libvulkan.1.dylib",
    "libMoltenVK.dylib", "/usr/local/lib/libMoltenVK.dylib", "/opt/homebrew/lib/libMoltenVK.dylib"};

bool isLinkedStatically() { return false; }
#else
constexpr std::array kVulkanLibraries{"libvulkan.so.1"};

// The first object listed is the program, which names a dynamic linker unless it is static.
bool isLinkedStatically() {
  const auto inspect = [](dl_phdr_info* program, size_t /*size*/, void* /*data*/) {
    const auto namesLinker = [](const ElfW(Phdr) & header) { return header.p_type == PT_INTERP; };
    return std::ranges::any_of(std::span(program->dlpi_phdr, program->dlpi_phnum), namesLinker) ? 1 : -1;
  };
  return dl_iterate_phdr(inspect, nullptr) < 0;
}
#endif

}  // namespace

std::string variable(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : "";
}

std::string userCacheFolder() {
  const std::string home = variable("HOME");
#ifdef __APPLE__
  return home.empty() ? "" : home + "/Library/Caches";
#else
  if (std::string caches = variable("XDG_CACHE_HOME"); caches.starts_with('/')) return caches;
  return home.empty() ? "" : home + "/.cache";
#endif
}

void* loadVulkan() {
  // There glibc's dlopen succeeds, but brings in a second C library, in which the driver crashes.
  require(!isLinkedStatically(), Status::NoDevice,
          "the program is linked statically, so it cannot load a Vulkan driver: link it without -static to use a GPU");
  std::string firstFailure;
  for (const char* name : kVulkanLibraries) {
    if (void* library = dlopen(name, RTLD_NOW | RTLD_LOCAL)) {
      void* entry = dlsym(library, "vkGetInstanceProcAddr");
      require(entry != nullptr, Status::NoDevice, name, " is not a Vulkan loader");
      return entry;
    }
    if (const char* reason = dlerror(); firstFailure.empty()) firstFailure = reason != nullptr ? reason : name;
  }
  fail(Status::NoDevice, "the Vulkan loader is not installed, or is damaged: ", firstFailure);
}

}  // namespace scoria::os
