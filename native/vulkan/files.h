// Files in the cache folder. All that they hold can be made again, so no failure is an error.
#pragma once

#include <string>

namespace scoria::vulkan {

// Empty if the folder is. Bytes of the device's name other than ASCII letters and digits become hyphens.
std::string cacheFile(const std::string& folder, std::string deviceName, const std::string& suffix);
// Empty unless it is a regular file of at most that size.
std::string readFile(const std::string& path, size_t mostBytes);
// Makes the folders above it. Readers see the old content or the new, and of several writers the last one wins.
void replaceFile(const std::string& path, std::string_view content);

}  // namespace scoria::vulkan
