#include "vulkan/files.h"

namespace scoria::vulkan {

std::string cacheFile(const std::string& folder, std::string deviceName, const std::string& suffix) {
  for (char& c : deviceName) {
    if ((c < '0' || c > '9') && (c < 'A' || c > 'Z') && (c < 'a' || c > 'z')) c = '-';
  }
  return folder.empty() ? "" : folder + "/" + deviceName + suffix;
}

}  // namespace scoria::vulkan
