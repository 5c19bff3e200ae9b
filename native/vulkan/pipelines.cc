#include "vulkan/pipelines.h"

#include "vulkan/instrument.h"
#include "vulkan/linker.h"
#include "vulkan/statistics.h"

namespace scoria::vulkan {
namespace {

// That of kGroupSize in common.glsl.
constexpr uint32_t kGroupSizeId = 100;

}  // namespace

Pipelines::Pipelines(Device& device) : device_(device), cache_(device) {
  const VkPushConstantRange push{VK_SHADER_STAGE_COMPUTE_BIT, 0, sizeof(Push)};
  const VkPipelineLayoutCreateInfo request{.sType = VK_STRUCTURE_TYPE_PIPELINE_LAYOUT_CREATE_INFO,
                                           .pushConstantRangeCount = 1,
                                           .pPushConstantRanges = &push};
  layout_ = device.create(device.vk.vkCreatePipelineLayout, device.vk.vkDestroyPipelineLayout, request,
                          "create a pipeline layout");
}

std::shared_ptr<Pipeline> Pipelines::get(const PipelineKey& key, User user) {
  std::unique_lock tableLock(mutex_);
  Entry& entry = entries_[key];
  if (entry.pipeline == nullptr) {
    if (entry.lastUse != 0 && user == User::Launch) room_ = std::min(room_ + kRoomStep, kMostRoom);
    entry.pipeline = std::make_shared<Pipeline>();
    grown_ = true;
  }
  entry.lastUse = ++clock_;
  std::shared_ptr<Pipeline> pipeline = entry.pipeline;
  tableLock.unlock();
  const std::lock_guard lock(pipeline->mutex_);
  if (pipeline->handle_ == VK_NULL_HANDLE) pipeline->handle_ = compile(key);
  return pipeline;
}

std::vector<std::shared_ptr<Pipeline>> Pipelines::takeSurplus() {
  const std::lock_guard lock(mutex_);
  grown_ = false;
  // The oldest of the entries whose pipeline has that many owners, past the number that may stay.
  const auto oldest = [&](int64_t owners, size_t kept) {
    std::vector<Entries::iterator> found;
    for (auto entry = entries_.begin(); entry != entries_.end(); ++entry) {
      if (entry->second.pipeline.use_count() == owners) found.push_back(entry);
    }
    std::ranges::sort(found, {}, [](Entries::iterator entry) { return entry->second.lastUse; });
    found.resize(found.size() - std::min(found.size(), kept));
    return found;
  };
  for (const auto entry : oldest(0, kMostRoom)) entries_.erase(entry);
  const std::vector<Entries::iterator> idle = oldest(1, room_);
  std::vector<std::shared_ptr<Pipeline>> surplus(idle.size());
  std::ranges::transform(idle, surplus.begin(),
                         [](Entries::iterator entry) { return std::move(entry->second.pipeline); });
  return surplus;
}

Owned<VkPipeline> Pipelines::compile(const PipelineKey& key) {
  require(key.groupSize <= device_.adapter.limits.invocations, Status::Internal, "a workgroup is too large");
  const Functions& vk = device_.vk;
  Words spirv = link(key, device_.adapter.floatControls);
  if (key.audit.table != 0) spirv = instrument(spirv, key);
  const VkShaderModuleCreateInfo source{.sType = VK_STRUCTURE_TYPE_SHADER_MODULE_CREATE_INFO,
                                        .codeSize = spirv.size() * sizeof(uint32_t),
                                        .pCode = spirv.data()};
  const auto module = device_.create(vk.vkCreateShaderModule, vk.vkDestroyShaderModule, source, "load a shader");

  std::vector<uint32_t> values = key.constants;
  values.push_back(static_cast<uint32_t>(key.groupSize));
  const auto count = static_cast<uint32_t>(values.size());
  std::vector<VkSpecializationMapEntry> places(count);
  for (uint32_t id = 0; id < count; ++id) places[id] = {id, id * uint32_t{sizeof(uint32_t)}, sizeof(uint32_t)};
  places.back().constantID = kGroupSizeId;
  const bool fixesSubgroups = usesMatrices(key.shader) || key.shader == Shader::GemmCoopmat2OneSubgroup;
  const VkPipelineShaderStageRequiredSubgroupSizeCreateInfo subgroups{
      VK_STRUCTURE_TYPE_PIPELINE_SHADER_STAGE_REQUIRED_SUBGROUP_SIZE_CREATE_INFO, nullptr,
      static_cast<uint32_t>(device_.adapter.subgroupSize)};
  const VkPipelineShaderStageCreateFlags flags =
      fixesSubgroups ? VK_PIPELINE_SHADER_STAGE_CREATE_REQUIRE_FULL_SUBGROUPS_BIT : 0;
  const VkSpecializationInfo constants{count, places.data(), count * sizeof(uint32_t), values.data()};
  const bool logs = !device_.switches.statisticsFile.empty();
  const VkPipelineCreateFlags captures = logs ? VK_PIPELINE_CREATE_CAPTURE_STATISTICS_BIT_KHR : 0;
  const VkComputePipelineCreateInfo request{.sType = VK_STRUCTURE_TYPE_COMPUTE_PIPELINE_CREATE_INFO,
                                            .flags = captures,
                                            .stage = {.sType = VK_STRUCTURE_TYPE_PIPELINE_SHADER_STAGE_CREATE_INFO,
                                                      .pNext = fixesSubgroups ? &subgroups : nullptr,
                                                      .flags = flags,
                                                      .stage = VK_SHADER_STAGE_COMPUTE_BIT,
                                                      .module = module,
                                                      .pName = "main",
                                                      .pSpecializationInfo = &constants},
                                            .layout = layout_};
  VkPipeline pipeline = VK_NULL_HANDLE;
  device_.check(vk.vkCreateComputePipelines(device_.handle, cache_.handle(), 1, &request, nullptr, &pipeline),
                "compile a shader");
  Owned<VkPipeline> owned(device_.handle, pipeline, vk.vkDestroyPipeline);
  cache_.noteGrowth();
  if (logs) logStatistics(device_, key, pipeline);
  return owned;
}

}  // namespace scoria::vulkan
