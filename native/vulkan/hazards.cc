#include "vulkan/hazards.h"

#include <algorithm>

namespace scoria::vulkan {

bool conflict(const Use& a, const Use& b) {
  return (a.writes || b.writes) && std::max(a.begin, b.begin) < std::min(a.end, b.end);
}

bool Hazards::admit(std::span<const Use> uses) {
  const bool bars = alwaysBars_ || unknown_ || std::ranges::find_first_of(uses, pending_, conflict) != uses.end();
  if (bars) pending_.clear();
  // Until the uses are noted, a failure to allocate must leave the cautious answer.
  unknown_ = true;
  pending_.insert(pending_.end(), uses.begin(), uses.end());
  unknown_ = false;
  return bars;
}

}  // namespace scoria::vulkan
