#include "vulkan/load.h"

namespace scoria::vulkan {

std::vector<Dispatch> slice(std::vector<Dispatch> dispatches, const Tuning& tuning) {
  const int64_t mostWork = mostPerSubmit(tuning).work;
  const auto fits = [&](const Dispatch& one) { return one.work <= mostWork || one.groups <= 1; };
  if (std::ranges::all_of(dispatches, fits)) return dispatches;
  std::vector<Dispatch> slices;
  for (const Dispatch& whole : dispatches) {
    if (fits(whole)) {
      slices.push_back(whole);
      continue;
    }
    const int64_t perGroup = ceilDiv(whole.work, whole.groups);
    // A slice's grid is never folded, since the surplus workgroups would repeat those of the next slice.
    int64_t length = std::clamp<int64_t>(mostWork / perGroup, 1, kMostGroupsPerAxis);
    // Every unit gets as many workgroups, or some would idle at the end of each slice.
    if (length > tuning.units) length -= length % tuning.units;
    for (int64_t first = 0; first < whole.groups; first += length) {
      Dispatch& part = slices.emplace_back(whole);
      part.firstGroup = first;
      part.groups = std::min(length, whole.groups - first);
      part.work = perGroup * part.groups;
    }
  }
  return slices;
}

}  // namespace scoria::vulkan
