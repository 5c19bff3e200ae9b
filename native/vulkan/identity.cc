#include "vulkan/identity.h"

namespace scoria::vulkan {
namespace {

bool isSameGpu(const Adapter& a, const Adapter& b) {
  const bool knowsPlaces = !a.busAddress.empty() && !b.busAddress.empty();
  if (knowsPlaces && a.busAddress != b.busAddress) return false;
  // One driver may list the partitions of a card, which share its place and have ids of their own.
  if (knowsPlaces && a.driver != b.driver) return true;
  // Without places, one driver's cards of one model may have one id.
  return (knowsPlaces || a.driver != b.driver) && a.uuid == b.uuid && a.uuid != decltype(a.uuid){};
}

// Lower is better.
int rankOf(const Adapter& adapter) {
  if (!adapter.info.problem.empty()) return 3;
  switch (adapter.driver) {
    case VK_DRIVER_ID_MESA_RADV:
    case VK_DRIVER_ID_NVIDIA_PROPRIETARY:
    case VK_DRIVER_ID_INTEL_OPEN_SOURCE_MESA: return 0;
    case VK_DRIVER_ID_AMD_OPEN_SOURCE: return 1;
    default: return 2;
  }
}

// Of F32 arithmetic. Only AMD and NVIDIA tell their size, and other chips count as the smallest of their kind.
int64_t lanesOf(const Adapter& adapter) {
  if (adapter.multiprocessors > 0) return adapter.multiprocessors * (adapter.vendor == kNvidia ? 128 : 64);
  if (adapter.info.kind == DeviceInfo::DiscreteGpu) return 1024;
  const auto isNamed = [&](const char* word) { return adapter.info.name.find(word) != std::string::npos; };
  if (isNamed("Arc") || isNamed("Apple") || adapter.isXe2()) return 896;
  if (isNamed("Iris") || isNamed(" Xe ")) return 384;
  return adapter.vendor == kIntel ? 128 : 32;
}

}  // namespace

void dropDuplicates(std::vector<Adapter>& adapters) {
  std::vector<Adapter> kept;
  for (Adapter& adapter : adapters) {
    const auto twin = std::ranges::find_if(kept, [&](const Adapter& other) { return isSameGpu(adapter, other); });
    if (twin == kept.end()) kept.push_back(std::move(adapter));
    else if (rankOf(adapter) < rankOf(*twin)) *twin = std::move(adapter);
  }
  for (size_t i = 0; i < kept.size(); ++i) kept[i].info.spec = text("vulkan:", i);
  adapters = std::move(kept);
}

// Half of two operations a cycle, at 1.5 GHz.
int64_t guessSpeed(const Adapter& adapter) {
  return adapter.info.kind == DeviceInfo::Software ? 0 : lanesOf(adapter) * 3 / 2;
}

bool trustsMatrices(const Adapter& adapter) {
  switch (adapter.driver) {
    case VK_DRIVER_ID_NVIDIA_PROPRIETARY:
    case VK_DRIVER_ID_MESA_RADV:
    case VK_DRIVER_ID_MESA_LLVMPIPE: return true;
    // These offer them on every chip. Products of mixed signs came with the matrix units, in RDNA 3.
    case VK_DRIVER_ID_AMD_OPEN_SOURCE:
    case VK_DRIVER_ID_AMD_PROPRIETARY: return adapter.multipliesMixedBytes;
    default: return adapter.isXe2();
  }
}

}  // namespace scoria::vulkan
