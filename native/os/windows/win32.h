// The files of this folder call kernel32 wherever they can, since users link either of Windows' two C libraries.
#pragma once

#define WIN32_LEAN_AND_MEAN
#include <windows.h>

#include <memory>
#include <string>

namespace scoria::os {

struct HandleCloser {
  void operator()(HANDLE handle) const { CloseHandle(handle); }
};
using OwnedHandle = std::unique_ptr<void, HandleCloser>;

inline std::wstring widen(const std::string& utf8) {
  std::wstring wide(utf8.size(), 0);
  const auto size = static_cast<int>(utf8.size());
  wide.resize(MultiByteToWideChar(CP_UTF8, 0, utf8.data(), size, wide.data(), size));
  return wide;
}

inline std::string narrow(const std::wstring& wide) {
  std::string utf8(3 * wide.size(), 0);
  const auto size = static_cast<int>(wide.size());
  utf8.resize(WideCharToMultiByte(CP_UTF8, 0, wide.data(), size, utf8.data(), 3 * size, nullptr, nullptr));
  return utf8;
}

}  // namespace scoria::os
