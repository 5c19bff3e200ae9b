#include "os/file_view.h"

#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstring>

#include "base/error.h"

namespace scoria::os {

FileIdentity identify(int file) {
  struct stat status {};
  require(fstat(file, &status) == 0 && S_ISREG(status.st_mode), Status::Argument, "only a regular file can be mapped");
  return {static_cast<uint64_t>(status.st_dev), status.st_ino, status.st_size};
}

// The address agrees with the offset within a huge page, and zeros follow the range.
FileView::FileView(int file, int64_t offset, int64_t bytes, bool writable) {
  constexpr int64_t kHugePage = 2 << 20;
  reserved_ = bytes + 2 * kHugePage;
  base_ = mmap(nullptr, reserved_, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  require(base_ != MAP_FAILED, Status::OutOfMemory, "no address space for ", bytes, " bytes of a file");
  const int64_t lead = offset % sysconf(_SC_PAGESIZE);
  const auto base = reinterpret_cast<uint64_t>(base_);
  const uint64_t start = base + (static_cast<uint64_t>(offset - lead) - base) % kHugePage;
  void* at = reinterpret_cast<void*>(start);
  const int protection = writable ? PROT_READ | PROT_WRITE : PROT_READ;
  if (mmap(at, lead + bytes, protection, MAP_PRIVATE | MAP_FIXED, file, offset - lead) == MAP_FAILED) {
    const int cause = errno;
    munmap(base_, reserved_);
    fail(cause == ENOMEM ? Status::OutOfMemory : Status::Argument, "cannot map the file: ", std::strerror(cause));
  }
#ifdef MADV_HUGEPAGE
  madvise(at, lead + bytes, MADV_HUGEPAGE);
#endif
  address = start + lead;
  spareBytes = kHugePage - lead;
}

FileView::~FileView() { munmap(base_, reserved_); }

}  // namespace scoria::os
