#include "runtime/mapping.h"

#include <map>
#include <mutex>

#include "os/file_view.h"

namespace scoria {
namespace {

os::FileIdentity checkRange(int file, int64_t offset, int64_t bytes) {
  const os::FileIdentity identity = os::identify(file);
  require(offset >= 0 && bytes <= identity.bytes && offset <= identity.bytes - bytes, Status::Argument, "the file has ",
          identity.bytes, " bytes, too few for ", bytes, " at offset ", offset);
  return identity;
}

}  // namespace

Mapped mapShared(int file, int64_t offset, int64_t bytes) {
  struct Registry {
    std::mutex mutex;
    std::map<os::FileIdentity, std::weak_ptr<const os::FileView>> files;
  };
  // Never destroyed, since other threads may go on while the process exits.
  static Registry& registry = *new Registry;

  const os::FileIdentity identity = checkRange(file, offset, bytes);
  const std::lock_guard guard(registry.mutex);
  std::erase_if(registry.files, [](const auto& entry) { return entry.second.expired(); });
  std::weak_ptr<const os::FileView>& known = registry.files[identity];
  std::shared_ptr<const os::FileView> mapping = known.lock();
  if (!mapping) known = mapping = std::make_shared<const os::FileView>(file, 0, identity.bytes, false);
  if (offset + bytes + kEncodedSlack > identity.bytes + mapping->spareBytes) return mapPrivate(file, offset, bytes);
  return {{mapping->address + offset, bytes}, mapping};
}

Mapped mapPrivate(int file, int64_t offset, int64_t bytes) {
  checkRange(file, offset, bytes);
  const auto mapping = std::make_shared<const os::FileView>(file, offset, bytes, true);
  return {{mapping->address, bytes}, mapping};
}

}  // namespace scoria
