#include "os/files.h"

#include "base/error.h"
#include "os/windows/win32.h"

namespace scoria::os {
namespace {

OwnedHandle openFile(const std::string& path, DWORD access, DWORD disposition) {
  HANDLE file = CreateFileW(widen(path).c_str(), access, FILE_SHARE_READ | FILE_SHARE_WRITE | FILE_SHARE_DELETE,
                            nullptr, disposition, FILE_ATTRIBUTE_NORMAL, nullptr);
  return OwnedHandle(file == INVALID_HANDLE_VALUE ? nullptr : file);
}

bool writeAll(const OwnedHandle& file, std::string_view content) {
  DWORD written = 0;
  return file != nullptr &&
         WriteFile(file.get(), content.data(), static_cast<DWORD>(content.size()), &written, nullptr) != 0 &&
         written == content.size();
}

}  // namespace

std::string readFile(const std::string& path, size_t mostBytes) {
  const OwnedHandle file = openFile(path, GENERIC_READ, OPEN_EXISTING);
  LARGE_INTEGER size{};
  if (file == nullptr || GetFileType(file.get()) != FILE_TYPE_DISK || GetFileSizeEx(file.get(), &size) == 0) return "";
  if (static_cast<size_t>(size.QuadPart) > mostBytes) return "";
  std::string content(size.LowPart, '\0');
  DWORD read = 0;
  ReadFile(file.get(), content.data(), size.LowPart, &read, nullptr);
  content.resize(read);
  return content;
}

bool replaceFile(const std::string& path, std::string_view content) {
  for (size_t slash = path.find_first_of("/\\", 1); slash != path.npos; slash = path.find_first_of("/\\", slash + 1)) {
    CreateDirectoryW(widen(path.substr(0, slash)).c_str(), nullptr);
  }
  // No two living threads of a machine have the same number.
  const std::string draft = text(path, ".", int64_t{GetCurrentThreadId()});
  const bool written = writeAll(openFile(draft, GENERIC_WRITE, CREATE_ALWAYS), content);
  if (written && MoveFileExW(widen(draft).c_str(), widen(path).c_str(), MOVEFILE_REPLACE_EXISTING) != 0) return true;
  DeleteFileW(widen(draft).c_str());
  return false;
}

bool appendToFile(const std::string& path, std::string_view content) {
  return writeAll(openFile(path, FILE_APPEND_DATA, OPEN_ALWAYS), content);
}

}  // namespace scoria::os
