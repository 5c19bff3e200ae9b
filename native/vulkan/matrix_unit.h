// Cooperative matrices. A build whose glslang or headers lack them finds none.
#pragma once

#include "vulkan/loader.h"
#include "vulkan/target.h"

namespace scoria::vulkan {

MatrixUnit findMatrixUnit(const Functions& vk, VkPhysicalDevice device,
                          const std::vector<VkExtensionProperties>& extensions, uint32_t subgroupSize);

// Adds what gemm_matrices.comp needs to the request for a device, which must not outlive this.
class MatrixFeatures {
 public:
  void enable(VkPhysicalDeviceVulkan12Features& last, std::vector<const char*>& extensions);

 private:
  VkPhysicalDeviceSubgroupSizeControlFeatures subgroups_{};
#ifdef SCORIA_MATRICES
  VkPhysicalDeviceCooperativeMatrixFeaturesKHR matrices_{};
#endif
};

}  // namespace scoria::vulkan
