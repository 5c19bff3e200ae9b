#include "vulkan/pipelines.h"

#include "vulkan/linker.h"

namespace scoria::vulkan {

Pipelines::Pipelines(Device& device) : device_(device) {
  const VkPushConstantRange address{VK_SHADER_STAGE_COMPUTE_BIT, 0, sizeof(uint64_t)};
  const VkPipelineLayoutCreateInfo request{.sType = VK_STRUCTURE_TYPE_PIPELINE_LAYOUT_CREATE_INFO,
                                           .pushConstantRangeCount = 1,
                                           .pPushConstantRanges = &address};
  layout_ = device.create(device.vk.vkCreatePipelineLayout, device.vk.vkDestroyPipelineLayout, request,
                          "create a pipeline layout");
}

VkPipeline Pipelines::get(const PipelineKey& key) {
  std::unique_lock tableLock(mutex_);
  Entry& entry = entries_[key];
  tableLock.unlock();
  const std::lock_guard entryLock(entry.mutex);
  if (entry.pipeline == VK_NULL_HANDLE) entry.pipeline = compile(key);
  return entry.pipeline;
}

Owned<VkPipeline> Pipelines::compile(const PipelineKey& key) {
  const Functions& vk = device_.vk;
  const std::vector<uint32_t> spirv = link(key, device_.adapter.floatControls);
  const VkShaderModuleCreateInfo source{.sType = VK_STRUCTURE_TYPE_SHADER_MODULE_CREATE_INFO,
                                        .codeSize = spirv.size() * sizeof(uint32_t),
                                        .pCode = spirv.data()};
  const auto module = device_.create(vk.vkCreateShaderModule, vk.vkDestroyShaderModule, source, "load a shader");

  const auto count = static_cast<uint32_t>(key.constants.size());
  std::vector<VkSpecializationMapEntry> places(count);
  for (uint32_t id = 0; id < count; ++id) places[id] = {id, id * uint32_t{sizeof(uint32_t)}, sizeof(uint32_t)};
  const VkSpecializationInfo constants{count, places.data(), count * sizeof(uint32_t), key.constants.data()};
  const VkComputePipelineCreateInfo request{.sType = VK_STRUCTURE_TYPE_COMPUTE_PIPELINE_CREATE_INFO,
                                            .stage = {.sType = VK_STRUCTURE_TYPE_PIPELINE_SHADER_STAGE_CREATE_INFO,
                                                      .stage = VK_SHADER_STAGE_COMPUTE_BIT,
                                                      .module = module,
                                                      .pName = "main",
                                                      .pSpecializationInfo = &constants},
                                            .layout = layout_};
  VkPipeline pipeline = VK_NULL_HANDLE;
  device_.check(vk.vkCreateComputePipelines(device_.handle, VK_NULL_HANDLE, 1, &request, nullptr, &pipeline),
                "compile a shader");
  return {device_.handle, pipeline, vk.vkDestroyPipeline};
}

}  // namespace scoria::vulkan
