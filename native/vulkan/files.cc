// POSIX calls, because the C++ library's streams and paths would add a megabyte to the archive.
#include "vulkan/files.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <memory>

namespace scoria::vulkan {
namespace {

struct Closer {
  void operator()(FILE* file) const { std::fclose(file); }
};

std::unique_ptr<FILE, Closer> adopt(int descriptor, const char* mode) {
  FILE* file = descriptor < 0 ? nullptr : fdopen(descriptor, mode);
  if (file == nullptr && descriptor >= 0) close(descriptor);
  return std::unique_ptr<FILE, Closer>(file);
}

}  // namespace

std::string cacheFile(const std::string& folder, std::string deviceName, const std::string& suffix) {
  for (char& c : deviceName) {
    if ((c < '0' || c > '9') && (c < 'A' || c > 'Z') && (c < 'a' || c > 'z')) c = '-';
  }
  return folder.empty() ? "" : folder + "/" + deviceName + suffix;
}

std::string readFile(const std::string& path, size_t mostBytes) {
  // Opening a pipe must not wait for a writer, and seeking in one fails.
  const auto file = adopt(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK), "rb");
  if (file == nullptr || std::fseek(file.get(), 0, SEEK_END) != 0) return "";
  const auto size = static_cast<size_t>(std::ftell(file.get()));
  if (size > mostBytes || std::fseek(file.get(), 0, SEEK_SET) != 0) return "";
  std::string content(size, '\0');
  content.resize(std::fread(content.data(), 1, size, file.get()));
  return content;
}

void replaceFile(const std::string& path, std::string_view content) {
  if (path.empty()) return;
  for (size_t slash = path.find('/', 1); slash != path.npos; slash = path.find('/', slash + 1)) {
    mkdir(path.substr(0, slash).c_str(), 0700);
  }
  std::string draft = path + ".XXXXXX";
  const auto file = adopt(mkostemp(draft.data(), O_CLOEXEC), "wb");
  if (file == nullptr) return;
  const bool written =
      std::fwrite(content.data(), 1, content.size(), file.get()) == content.size() && std::fflush(file.get()) == 0;
  if (!written || std::rename(draft.c_str(), path.c_str()) != 0) unlink(draft.c_str());
}

}  // namespace scoria::vulkan
