#include "os/environment.h"

#include "base/error.h"
#include "os/windows/win32.h"

namespace scoria::os {

// The C library's getenv reads a copy, which misses what Go's os.Setenv sets.
std::string variable(const char* name) {
  constexpr DWORD kLongest = 32768;
  std::wstring value(kLongest, 0);
  const DWORD length = GetEnvironmentVariableW(widen(name).c_str(), value.data(), kLongest);
  value.resize(length < kLongest ? length : 0);
  return narrow(value);
}

std::string userCacheFolder() { return variable("LOCALAPPDATA"); }

void* loadVulkan() {
  // Beside the program or in the system's folder, and never in the working one.
  HMODULE library = LoadLibraryExW(L"vulkan-1.dll", nullptr, LOAD_LIBRARY_SEARCH_DEFAULT_DIRS);
  const int64_t cause = GetLastError();
  require(library != nullptr, Status::NoDevice,
          "the Vulkan loader is not installed, or is damaged: vulkan-1.dll, which comes with a GPU's driver: error ",
          cause);
  FARPROC entry = GetProcAddress(library, "vkGetInstanceProcAddr");
  require(entry != nullptr, Status::NoDevice, "vulkan-1.dll is not a Vulkan loader");
  return reinterpret_cast<void*>(entry);
}

}  // namespace scoria::os
