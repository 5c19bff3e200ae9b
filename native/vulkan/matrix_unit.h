// Cooperative matrices. A build whose glslang or headers lack them finds none.
#pragma once

#include "vulkan/adapter.h"

namespace scoria::vulkan {

// The adapter's kind, version and subgroup size must be known.
MatrixUnit findMatrixUnit(const Functions& vk, const Adapter& adapter,
                          const std::vector<VkExtensionProperties>& extensions);

// Adds what the unit's shaders need to the request for a device, which must not outlive this.
class MatrixFeatures {
 public:
  void enable(const MatrixUnit& unit, VkPhysicalDeviceVulkan12Features& last, std::vector<const char*>& extensions);

 private:
#ifdef SCORIA_MATRICES
  VkPhysicalDeviceSubgroupSizeControlFeatures subgroups_{};
  VkPhysicalDeviceCooperativeMatrixFeaturesKHR matrices_{};
  VkPhysicalDeviceShaderBfloat16FeaturesKHR bfloat16_{};
  VkPhysicalDeviceCooperativeMatrix2FeaturesNV coopmat2_{};
  VkPhysicalDeviceMaintenance4Features maintenance_{};
#endif
};

}  // namespace scoria::vulkan
