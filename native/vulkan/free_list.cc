#include "vulkan/free_list.h"

namespace scoria::vulkan {

std::optional<int64_t> FreeList::take(int64_t bytes) {
  auto best = stretches_.end();
  for (auto it = stretches_.begin(); it != stretches_.end(); ++it) {
    if (it->second >= bytes && (best == stretches_.end() || it->second < best->second)) best = it;
  }
  if (best == stretches_.end()) return std::nullopt;
  // Taking from the end leaves the stretch's key as it is.
  best->second -= bytes;
  const int64_t offset = best->first + best->second;
  if (best->second == 0) stretches_.erase(best);
  return offset;
}

void FreeList::give(int64_t offset, int64_t bytes) {
  auto stretch = stretches_.emplace(offset, bytes).first;
  if (stretch != stretches_.begin()) {
    const auto before = std::prev(stretch);
    if (before->first + before->second == offset) {
      before->second += bytes;
      stretches_.erase(stretch);
      stretch = before;
    }
  }
  const auto after = std::next(stretch);
  if (after != stretches_.end() && after->first == offset + bytes) {
    stretch->second += after->second;
    stretches_.erase(after);
  }
}

}  // namespace scoria::vulkan
