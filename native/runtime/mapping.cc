#include "runtime/mapping.h"

#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstring>
#include <map>
#include <mutex>

namespace scoria {
namespace {

constexpr int64_t kHugePage = 2 << 20;

// A range of a file, at an address that agrees with its offset within a huge page, and with zeros after it.
class Mapping {
 public:
  Mapping(int file, int64_t offset, int64_t bytes, int protection)
      : reserved_(bytes + 2 * kHugePage),
        base_(mmap(nullptr, reserved_, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0)) {
    require(base_ != MAP_FAILED, Status::OutOfMemory, "no address space for ", bytes, " bytes of a file");
    const int64_t lead = offset % sysconf(_SC_PAGESIZE);
    const auto base = reinterpret_cast<uint64_t>(base_);
    const uint64_t start = base + (static_cast<uint64_t>(offset - lead) - base) % kHugePage;
    void* at = reinterpret_cast<void*>(start);
    if (mmap(at, lead + bytes, protection, MAP_PRIVATE | MAP_FIXED, file, offset - lead) == MAP_FAILED) {
      const int cause = errno;
      munmap(base_, reserved_);
      fail(cause == ENOMEM ? Status::OutOfMemory : Status::Argument, "cannot map the file: ", std::strerror(cause));
    }
    madvise(at, lead + bytes, MADV_HUGEPAGE);
    address = start + lead;
  }
  Mapping(const Mapping&) = delete;
  Mapping& operator=(const Mapping&) = delete;
  ~Mapping() { munmap(base_, reserved_); }

  uint64_t address = 0;

 private:
  int64_t reserved_;
  void* base_;
};

struct stat checkRange(int file, int64_t offset, int64_t bytes) {
  struct stat status {};
  require(fstat(file, &status) == 0 && S_ISREG(status.st_mode), Status::Argument, "only a regular file can be mapped");
  require(offset >= 0 && bytes <= status.st_size && offset <= status.st_size - bytes, Status::Argument, "the file has ",
          int64_t{status.st_size}, " bytes, too few for ", bytes, " at offset ", offset);
  return status;
}

}  // namespace

Mapped mapShared(int file, int64_t offset, int64_t bytes) {
  using Identity = std::tuple<dev_t, ino_t, off_t>;
  struct Registry {
    std::mutex mutex;
    std::map<Identity, std::weak_ptr<const Mapping>> files;
  };
  // Never destroyed, since other threads may go on while the process exits.
  static Registry& registry = *new Registry;

  const struct stat status = checkRange(file, offset, bytes);
  const std::lock_guard guard(registry.mutex);
  std::erase_if(registry.files, [](const auto& entry) { return entry.second.expired(); });
  std::weak_ptr<const Mapping>& known = registry.files[{status.st_dev, status.st_ino, status.st_size}];
  std::shared_ptr<const Mapping> mapping = known.lock();
  if (!mapping) known = mapping = std::make_shared<const Mapping>(file, 0, status.st_size, PROT_READ);
  return {{mapping->address + offset, bytes}, mapping};
}

Mapped mapPrivate(int file, int64_t offset, int64_t bytes) {
  checkRange(file, offset, bytes);
  const auto mapping = std::make_shared<const Mapping>(file, offset, bytes, PROT_READ | PROT_WRITE);
  return {{mapping->address, bytes}, mapping};
}

}  // namespace scoria
