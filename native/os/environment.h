// What surrounds the process. Text is UTF-8 on every system.
#pragma once

#include <string>

namespace scoria::os {

// Empty if it is unset.
std::string variable(const char* name);
// The folder that Go's os.UserCacheDir gives, or empty.
std::string userCacheFolder();

// The Vulkan loader's vkGetInstanceProcAddr. It throws NoDevice if there is none. The loader is never closed, because
// drivers leave threads and exit handlers behind.
void* loadVulkan();

}  // namespace scoria::os
