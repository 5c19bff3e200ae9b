#pragma once

#include "kernel/backend.h"
#include "vulkan/loader.h"
#include "vulkan/target.h"

namespace scoria::vulkan {

inline constexpr uint32_t kAmd = 0x1002;
inline constexpr uint32_t kIntel = 0x8086;
inline constexpr uint32_t kNvidia = 0x10de;

// Which IEEE rules a device can be told to follow for F32. Subnormal numbers are left to it: keeping them takes the
// fast multiply-add from AMD's older chips.
struct FloatControls {
  bool keepsSpecialValues = false;
  bool roundsToEven = false;
};

// A physical device. Unless info.problem is empty, the fields after it may be unset.
struct Adapter {
  VkPhysicalDevice handle = nullptr;
  DeviceInfo info;
  uint32_t version = 0;
  uint32_t queueFamily = 0;
  uint32_t queues = 1;  // the second, if there is one, serves reads
  uint32_t timestampBits = 0;
  double nanosecondsPerTick = 0;
  uint64_t largestAllocation = 0;
  bool isPortabilitySubset = false;
  bool hasBudget = false;
  bool hasStatistics = false;
  FloatControls floatControls;
  uint32_t vendor = 0;
  VkDriverId driver{};
  std::array<uint8_t, VK_UUID_SIZE> uuid{};
  std::string busAddress;       // if the driver tells
  int64_t multiprocessors = 0;  // if the driver tells
  int64_t subgroupSize = 0;     // the usual one
  int64_t leastSubgroupSize = 0;
  bool multipliesMixedBytes = false;  // signed by unsigned, in hardware
  Limits limits;
  MatrixUnit matrixUnit;
  VkPipelineCacheHeaderVersionOne cacheHeader{};
  VkPhysicalDeviceMemoryProperties memory{};

  // Intel's earlier chips also run subgroups of 8.
  bool isXe2() const { return vendor == kIntel && leastSubgroupSize == 16; }
};

Adapter inspect(const Functions& vk, VkPhysicalDevice device);
// Lowers the adapter's limits to those that every device guarantees.
void clampLimits(Adapter& adapter);

}  // namespace scoria::vulkan
