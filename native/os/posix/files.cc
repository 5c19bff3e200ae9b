#include "os/files.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <memory>

namespace scoria::os {
namespace {

struct Closer {
  void operator()(FILE* file) const { std::fclose(file); }
};
using Stream = std::unique_ptr<FILE, Closer>;

Stream adopt(int descriptor, const char* mode) {
  FILE* file = descriptor < 0 ? nullptr : fdopen(descriptor, mode);
  if (file == nullptr && descriptor >= 0) close(descriptor);
  return Stream(file);
}

bool writeAll(const Stream& file, std::string_view content) {
  return file != nullptr && std::fwrite(content.data(), 1, content.size(), file.get()) == content.size() &&
         std::fflush(file.get()) == 0;
}

}  // namespace

std::string readFile(const std::string& path, size_t mostBytes) {
  // Opening a pipe must not wait for a writer, and seeking in one fails.
  const Stream file = adopt(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK), "rb");
  if (file == nullptr || std::fseek(file.get(), 0, SEEK_END) != 0) return "";
  const auto size = static_cast<size_t>(std::ftell(file.get()));
  if (size > mostBytes || std::fseek(file.get(), 0, SEEK_SET) != 0) return "";
  std::string content(size, '\0');
  content.resize(std::fread(content.data(), 1, size, file.get()));
  return content;
}

bool replaceFile(const std::string& path, std::string_view content) {
  for (size_t slash = path.find('/', 1); slash != path.npos; slash = path.find('/', slash + 1)) {
    mkdir(path.substr(0, slash).c_str(), 0700);
  }
  std::string draft = path + ".XXXXXX";
  const Stream file = adopt(mkostemp(draft.data(), O_CLOEXEC), "wb");
  if (file == nullptr) return false;
  if (writeAll(file, content) && std::rename(draft.c_str(), path.c_str()) == 0) return true;
  unlink(draft.c_str());
  return false;
}

bool appendToFile(const std::string& path, std::string_view content) {
  return writeAll(adopt(open(path.c_str(), O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0666), "ab"), content);
}

}  // namespace scoria::os
