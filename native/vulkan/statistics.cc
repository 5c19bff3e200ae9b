#include "vulkan/statistics.h"

#include "os/files.h"

namespace scoria::vulkan {
namespace {

std::string valueOf(const VkPipelineExecutableStatisticKHR& statistic) {
  switch (statistic.format) {
    case VK_PIPELINE_EXECUTABLE_STATISTIC_FORMAT_BOOL32_KHR: return text(statistic.value.b32);
    case VK_PIPELINE_EXECUTABLE_STATISTIC_FORMAT_INT64_KHR: return text(statistic.value.i64);
    case VK_PIPELINE_EXECUTABLE_STATISTIC_FORMAT_UINT64_KHR: return text(statistic.value.u64);
    default: return text(statistic.value.f64);
  }
}

}  // namespace

void logStatistics(Device& device, const PipelineKey& key, VkPipeline pipeline) {
  std::string line = text(shaderName(key.shader), "\t", key.groupSize, " invocations;");
  for (const uint32_t constant : key.constants) line += text(" ", constant);
  const VkPipelineExecutableInfoKHR which{VK_STRUCTURE_TYPE_PIPELINE_EXECUTABLE_INFO_KHR, nullptr, pipeline};
  for (const auto& statistic :
       enumerateLike(VkPipelineExecutableStatisticKHR{VK_STRUCTURE_TYPE_PIPELINE_EXECUTABLE_STATISTIC_KHR},
                     device.vk.vkGetPipelineExecutableStatisticsKHR, device.handle, &which)) {
    line += text("\t", statistic.name, "=", valueOf(statistic));
  }
  line += "\n";
  const std::string& path = device.switches.statisticsFile;
  require(os::appendToFile(path, line), Status::Argument, "SCORIA_VULKAN_STATISTICS: cannot write ", path);
}

}  // namespace scoria::vulkan
