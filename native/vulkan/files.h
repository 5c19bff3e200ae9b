// Files in the cache folder. All that they hold can be made again, so no failure is an error.
#pragma once

#include <string>

#include "os/files.h"

namespace scoria::vulkan {

// Empty if the folder is. Bytes of the device's name other than ASCII letters and digits become hyphens.
std::string cacheFile(const std::string& folder, std::string deviceName, const std::string& suffix);

}  // namespace scoria::vulkan
