#include "vulkan/matrix_unit.h"

#include <algorithm>

namespace scoria::vulkan {
#ifdef SCORIA_MATRICES
namespace {

constexpr std::array kExtensions{VK_KHR_COOPERATIVE_MATRIX_EXTENSION_NAME, VK_EXT_SUBGROUP_SIZE_CONTROL_EXTENSION_NAME};

bool hasFeatures(const Functions& vk, VkPhysicalDevice device) {
  VkPhysicalDeviceCooperativeMatrixFeaturesKHR matrices{
      VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_COOPERATIVE_MATRIX_FEATURES_KHR};
  VkPhysicalDeviceSubgroupSizeControlFeatures subgroups{
      VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SUBGROUP_SIZE_CONTROL_FEATURES, &matrices};
  VkPhysicalDeviceVulkan12Features v12{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_2_FEATURES, &subgroups};
  VkPhysicalDeviceFeatures2 v10{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_FEATURES_2, &v12};
  vk.vkGetPhysicalDeviceFeatures2(device, &v10);
  return (matrices.cooperativeMatrix & subgroups.computeFullSubgroups & v12.shaderFloat16 & v12.vulkanMemoryModel) != 0;
}

// The shader's tiles and packs are multiples of these sizes alone.
bool suits(const VkCooperativeMatrixPropertiesKHR& shape) {
  const auto fits = [](uint32_t size) { return size == 8 || size == 16; };
  return shape.AType == VK_COMPONENT_TYPE_FLOAT16_KHR && shape.BType == VK_COMPONENT_TYPE_FLOAT16_KHR &&
         shape.CType == VK_COMPONENT_TYPE_FLOAT32_KHR && shape.ResultType == VK_COMPONENT_TYPE_FLOAT32_KHR &&
         shape.scope == VK_SCOPE_SUBGROUP_KHR && shape.saturatingAccumulation == VK_FALSE && fits(shape.MSize) &&
         fits(shape.NSize) && fits(shape.KSize);
}

}  // namespace

// A pipeline that asks for full subgroups, and does not let their size vary, gets those of the device's usual size.
MatrixUnit findMatrixUnit(const Functions& vk, VkPhysicalDevice device,
                          const std::vector<VkExtensionProperties>& extensions, uint32_t subgroupSize) {
  const auto isOffered = [&](const char* name) { return hasExtension(extensions, name); };
  if (subgroupSize > 64 || !std::ranges::all_of(kExtensions, isOffered) || !hasFeatures(vk, device)) return {};
  uint32_t count = 0;
  vk.vkGetPhysicalDeviceCooperativeMatrixPropertiesKHR(device, &count, nullptr);
  std::vector<VkCooperativeMatrixPropertiesKHR> shapes(count, {VK_STRUCTURE_TYPE_COOPERATIVE_MATRIX_PROPERTIES_KHR});
  vk.vkGetPhysicalDeviceCooperativeMatrixPropertiesKHR(device, &count, shapes.data());

  const auto volume = [](const Tile& tile) { return tile.rows * tile.columns * tile.step; };
  MatrixUnit unit{{}, subgroupSize};
  for (const VkCooperativeMatrixPropertiesKHR& shape : shapes) {
    const Tile tile{shape.MSize, shape.NSize, shape.KSize};
    if (suits(shape) && volume(tile) > volume(unit.shape)) unit.shape = tile;
  }
  return unit;
}

void MatrixFeatures::enable(VkPhysicalDeviceVulkan12Features& last, std::vector<const char*>& extensions) {
  matrices_ = {VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_COOPERATIVE_MATRIX_FEATURES_KHR, nullptr, VK_TRUE};
  subgroups_ = {VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SUBGROUP_SIZE_CONTROL_FEATURES, &matrices_, VK_FALSE, VK_TRUE};
  last.pNext = &subgroups_;
  last.shaderFloat16 = VK_TRUE;
  last.vulkanMemoryModel = VK_TRUE;
  extensions.insert(extensions.end(), kExtensions.begin(), kExtensions.end());
}

#else

MatrixUnit findMatrixUnit(const Functions& /*vk*/, VkPhysicalDevice /*device*/,
                          const std::vector<VkExtensionProperties>& /*extensions*/, uint32_t /*subgroupSize*/) {
  return {};
}

void MatrixFeatures::enable(VkPhysicalDeviceVulkan12Features& /*last*/, std::vector<const char*>& /*extensions*/) {}

#endif
}  // namespace scoria::vulkan
