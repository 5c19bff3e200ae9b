#include "vulkan/matrix_unit.h"

#include <algorithm>
#include <utility>

namespace scoria::vulkan {
#ifdef SCORIA_MATRICES
namespace {

constexpr std::array kExtensions{VK_KHR_COOPERATIVE_MATRIX_EXTENSION_NAME, VK_EXT_SUBGROUP_SIZE_CONTROL_EXTENSION_NAME};
// lavapipe lists its matrices at every vector width, but multiplies them rightly only at this one.
constexpr uint32_t kSoftwareSubgroupSize = 8;

constexpr auto kSubgroupFeatures = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SUBGROUP_SIZE_CONTROL_FEATURES;
constexpr auto kMatrixFeatures = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_COOPERATIVE_MATRIX_FEATURES_KHR;
constexpr auto kBfloat16Features = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SHADER_BFLOAT16_FEATURES_KHR;
constexpr auto kCoopmat2Features = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_COOPERATIVE_MATRIX_2_FEATURES_NV;

template <class Shape>
bool sumsInF32(const Shape& shape, VkComponentTypeKHR type) {
  return shape.AType == type && shape.BType == type && shape.CType == VK_COMPONENT_TYPE_FLOAT32_KHR &&
         shape.ResultType == VK_COMPONENT_TYPE_FLOAT32_KHR && shape.saturatingAccumulation == VK_FALSE;
}

class Survey {
 public:
  Survey(const Functions& vk, const Adapter& adapter, const std::vector<VkExtensionProperties>& extensions)
      : vk_(vk), adapter_(adapter), extensions_(extensions) {}

  MatrixUnit run() const {
    if (!hasMatrices()) return {};
    MatrixUnit unit{.f16 = supportFor(VK_COMPONENT_TYPE_FLOAT16_KHR)};
    if (hasBfloat16()) unit.bf16 = supportFor(VK_COMPONENT_TYPE_BFLOAT16_KHR);
    if (unit.f16.coopmat2 == Coopmat2::Whole) {
      constexpr auto kType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_COOPERATIVE_MATRIX_2_PROPERTIES_NV;
      const auto limits = propertiesOf<VkPhysicalDeviceCooperativeMatrix2PropertiesNV>(vk_, adapter_.handle, kType);
      unit.reservedSharedBytes = limits.cooperativeMatrixWorkgroupScopeReservedSharedMemory;
    } else {
      unit.bf16.coopmat2 = Coopmat2::Absent;
    }
    return unit.f16.shape ? unit : MatrixUnit{};
  }

 private:
  template <class Features>
  Features features(VkStructureType type) const {
    Features wanted{type};
    VkPhysicalDeviceFeatures2 all{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_FEATURES_2, &wanted};
    vk_.vkGetPhysicalDeviceFeatures2(adapter_.handle, &all);
    return wanted;
  }
  bool offers(const char* extension) const { return hasExtension(extensions_, extension); }
  bool isSoftware() const { return adapter_.info.kind == DeviceInfo::Software; }

  bool hasMatrices() const {
    if (!std::ranges::all_of(kExtensions, [&](const char* name) { return offers(name); })) return false;
    const auto v12 = features<VkPhysicalDeviceVulkan12Features>(VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_2_FEATURES);
    return fixesSubgroups() &&
           (features<VkPhysicalDeviceCooperativeMatrixFeaturesKHR>(kMatrixFeatures).cooperativeMatrix &
            v12.shaderFloat16 & v12.vulkanMemoryModel) != 0;
  }

  // Whether a pipeline can insist on up to eight full subgroups of the usual size.
  bool fixesSubgroups() const {
    const int64_t size = adapter_.subgroupSize;
    const auto has = features<VkPhysicalDeviceSubgroupSizeControlFeatures>(kSubgroupFeatures);
    const auto limits = propertiesOf<VkPhysicalDeviceSubgroupSizeControlProperties>(
        vk_, adapter_.handle, VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SUBGROUP_SIZE_CONTROL_PROPERTIES);
    return (isSoftware() ? size == kSoftwareSubgroupSize : size <= 64) &&
           (has.subgroupSizeControl & has.computeFullSubgroups) != 0 && limits.maxComputeWorkgroupSubgroups >= 8 &&
           (limits.requiredSubgroupSizeStages & VK_SHADER_STAGE_COMPUTE_BIT) != 0;
  }

  bool hasBfloat16() const {
    if (!offers(VK_KHR_SHADER_BFLOAT16_EXTENSION_NAME)) return false;
    const auto has = features<VkPhysicalDeviceShaderBfloat16FeaturesKHR>(kBfloat16Features);
    return (has.shaderBFloat16Type & has.shaderBFloat16CooperativeMatrix) != 0;
  }

  MatrixSupport supportFor(VkComponentTypeKHR type) const { return {largestShape(type), coopmat2For(type)}; }

  // The shader's tiles and packs are multiples of 8 and 16 alone.
  Tile largestShape(VkComponentTypeKHR type) const {
    const auto fits = [](int64_t size) { return size == 8 || size == 16; };
    const auto volume = [](const Tile& tile) { return tile.rows * tile.columns * tile.step; };
    Tile largest;
    for (const auto& shape :
         enumerateLike(VkCooperativeMatrixPropertiesKHR{VK_STRUCTURE_TYPE_COOPERATIVE_MATRIX_PROPERTIES_KHR},
                       vk_.vkGetPhysicalDeviceCooperativeMatrixPropertiesKHR, adapter_.handle)) {
      const Tile tile{shape.MSize, shape.NSize, shape.KSize};
      if (!sumsInF32(shape, type) || shape.scope != VK_SCOPE_SUBGROUP_KHR) continue;
      if (fits(tile.rows) && fits(tile.columns) && fits(tile.step) && volume(tile) > volume(largest)) largest = tile;
    }
    return largest;
  }

  // Its shaders are SPIR-V 1.6, which needs Vulkan 1.3. Any driver that has it allows matrices of 256 rows and columns.
  Coopmat2 coopmat2For(VkComponentTypeKHR type) const {
    if (adapter_.version < VK_API_VERSION_1_3 || !offers(VK_NV_COOPERATIVE_MATRIX_2_EXTENSION_NAME)) {
      return Coopmat2::Absent;
    }
    const auto has = features<VkPhysicalDeviceCooperativeMatrix2FeaturesNV>(kCoopmat2Features);
    if ((has.cooperativeMatrixFlexibleDimensions & has.cooperativeMatrixPerElementOperations) == 0) {
      return Coopmat2::Absent;
    }
    if ((has.cooperativeMatrixWorkgroupScope & has.cooperativeMatrixTensorAddressing) != 0 &&
        allows(type, VK_SCOPE_WORKGROUP_KHR, kCoopmat2Tiles.back())) {
      return Coopmat2::Whole;
    }
    return isSoftware() && allows(type, VK_SCOPE_SUBGROUP_KHR, kOneSubgroupTile) ? Coopmat2::OneSubgroup
                                                                                 : Coopmat2::Absent;
  }

  bool allows(VkComponentTypeKHR type, VkScopeKHR scope, const Tile& tile) const {
    const VkCooperativeMatrixFlexibleDimensionsPropertiesNV blank{
        VK_STRUCTURE_TYPE_COOPERATIVE_MATRIX_FLEXIBLE_DIMENSIONS_PROPERTIES_NV};
    const auto shapes =
        enumerateLike(blank, vk_.vkGetPhysicalDeviceCooperativeMatrixFlexibleDimensionsPropertiesNV, adapter_.handle);
    return std::ranges::any_of(shapes, [&](const auto& shape) {
      return sumsInF32(shape, type) && shape.scope == scope &&
             (scope == VK_SCOPE_SUBGROUP_KHR || shape.workgroupInvocations == kCoopmat2GroupSize) &&
             tile.rows % shape.MGranularity == 0 && tile.columns % shape.NGranularity == 0 &&
             tile.step % shape.KGranularity == 0;
    });
  }

  const Functions& vk_;
  const Adapter& adapter_;
  const std::vector<VkExtensionProperties>& extensions_;
};

}  // namespace

MatrixUnit findMatrixUnit(const Functions& vk, const Adapter& adapter,
                          const std::vector<VkExtensionProperties>& extensions) {
  return Survey(vk, adapter, extensions).run();
}

void MatrixFeatures::enable(const MatrixUnit& unit, VkPhysicalDeviceVulkan12Features& last,
                            std::vector<const char*>& extensions) {
  if (!unit.f16.shape) return;
  const auto chain = [&]<class Features>(Features& slot, const Features& features) {
    slot = features;
    slot.pNext = std::exchange(last.pNext, &slot);
  };
  last.shaderFloat16 = VK_TRUE;
  last.vulkanMemoryModel = VK_TRUE;
  chain(subgroups_, {.sType = kSubgroupFeatures, .subgroupSizeControl = VK_TRUE, .computeFullSubgroups = VK_TRUE});
  chain(matrices_, {.sType = kMatrixFeatures, .cooperativeMatrix = VK_TRUE});
  extensions.insert(extensions.end(), kExtensions.begin(), kExtensions.end());
  if (unit.bf16.shape || unit.bf16.coopmat2 != Coopmat2::Absent) {
    chain(bfloat16_,
          {.sType = kBfloat16Features, .shaderBFloat16Type = VK_TRUE, .shaderBFloat16CooperativeMatrix = VK_TRUE});
    extensions.push_back(VK_KHR_SHADER_BFLOAT16_EXTENSION_NAME);
  }
  if (unit.f16.coopmat2 != Coopmat2::Absent) {
    const VkBool32 isWhole = unit.f16.coopmat2 == Coopmat2::Whole ? VK_TRUE : VK_FALSE;
    chain(coopmat2_, {.sType = kCoopmat2Features,
                      .cooperativeMatrixWorkgroupScope = isWhole,
                      .cooperativeMatrixFlexibleDimensions = VK_TRUE,
                      .cooperativeMatrixPerElementOperations = VK_TRUE,
                      .cooperativeMatrixTensorAddressing = isWhole});
    // SPIR-V 1.6 takes a workgroup's size from a constant only with this.
    chain(maintenance_, {.sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_MAINTENANCE_4_FEATURES, .maintenance4 = VK_TRUE});
    extensions.push_back(VK_NV_COOPERATIVE_MATRIX_2_EXTENSION_NAME);
  }
}

#else

MatrixUnit findMatrixUnit(const Functions& /*vk*/, const Adapter& /*adapter*/,
                          const std::vector<VkExtensionProperties>& /*extensions*/) {
  return {};
}

void MatrixFeatures::enable(const MatrixUnit& /*unit*/, VkPhysicalDeviceVulkan12Features& /*last*/,
                            std::vector<const char*>& /*extensions*/) {}

#endif
}  // namespace scoria::vulkan
