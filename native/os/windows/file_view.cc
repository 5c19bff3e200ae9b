#include "os/file_view.h"

#include <cstring>

#include "base/error.h"
#include "os/memory.h"
#include "os/windows/win32.h"

namespace scoria::os {
namespace {

constexpr int64_t kPageBytes = 4096;
// A view starts at a multiple of this.
constexpr int64_t kViewAlignment = 64 << 10;

}  // namespace

FileIdentity identify(int file) {
  HANDLE handle = LongToHandle(file);
  BY_HANDLE_FILE_INFORMATION facts{};
  require(GetFileType(handle) == FILE_TYPE_DISK && GetFileInformationByHandle(handle, &facts) != 0 &&
              (facts.dwFileAttributes & FILE_ATTRIBUTE_DIRECTORY) == 0,
          Status::Argument, "only a regular file can be mapped");
  const auto join = [](uint64_t high, uint64_t low) { return high << 32 | low; };
  // Some network drives number every file 0, and then the time of writing tells them apart.
  const uint64_t number = join(facts.nFileIndexHigh, facts.nFileIndexLow);
  return {facts.dwVolumeSerialNumber,
          number != 0 ? number : join(facts.ftLastWriteTime.dwHighDateTime, facts.ftLastWriteTime.dwLowDateTime),
          static_cast<int64_t>(join(facts.nFileSizeHigh, facts.nFileSizeLow))};
}

// A writable view is a copy: Windows would charge for all of its pages anyway, and can put no spare ones after a view.
FileView::FileView(int file, int64_t offset, int64_t bytes, bool writable) {
  const int64_t lead = offset % kViewAlignment, start = offset - lead;
  const OwnedHandle section(CreateFileMappingW(LongToHandle(file), nullptr, PAGE_READONLY, 0, 0, nullptr));
  void* view = section == nullptr ? nullptr
                                  : MapViewOfFile(section.get(), FILE_MAP_READ, static_cast<DWORD>(start >> 32),
                                                  static_cast<DWORD>(start), lead + bytes);
  const int64_t cause = GetLastError();
  require(view != nullptr, cause == ERROR_NOT_ENOUGH_MEMORY ? Status::OutOfMemory : Status::Argument,
          "cannot map the file: Windows error ", cause);
  if (!writable) {
    base_ = view;
    address = reinterpret_cast<uint64_t>(view) + lead;
    spareBytes = -(lead + bytes) & (kPageBytes - 1);
    return;
  }
  spareBytes = kPageBytes;
  reserved_ = bytes + spareBytes;
  base_ = allocatePages(reserved_);
  if (base_ != nullptr) std::memcpy(base_, static_cast<const char*>(view) + lead, bytes);
  UnmapViewOfFile(view);
  require(base_ != nullptr, Status::OutOfMemory, "the system has no room for ", bytes, " bytes of a file");
  address = reinterpret_cast<uint64_t>(base_);
}

FileView::~FileView() {
  if (reserved_ > 0) freePages(base_, reserved_);
  else UnmapViewOfFile(base_);
}

}  // namespace scoria::os
