#pragma once

#include "kernel/backend.h"
#include "vulkan/loader.h"
#include "vulkan/target.h"

namespace scoria::vulkan {

// Which IEEE rules a device can be told to follow for F32.
struct FloatControls {
  bool keepsSpecialValues = false;
  bool keepsSubnormals = false;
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
  FloatControls floatControls;
  uint32_t vendor = 0;
  int64_t multiprocessors = 0;  // if the driver tells
  int64_t subgroupSize = 0;     // the usual one
  Limits limits;
  MatrixUnit matrixUnit;
  VkPipelineCacheHeaderVersionOne cacheHeader{};
  VkPhysicalDeviceMemoryProperties memory{};
};

Adapter inspect(const Functions& vk, VkPhysicalDevice device, size_t index);
// Lowers the adapter's limits to those that every device guarantees.
void clampLimits(Adapter& adapter);

}  // namespace scoria::vulkan
