#include "vulkan/commands.h"

namespace scoria::vulkan {
namespace {

constexpr VkPipelineStageFlags kStages = VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT | VK_PIPELINE_STAGE_TRANSFER_BIT;
constexpr VkAccessFlags kWrites = VK_ACCESS_SHADER_WRITE_BIT | VK_ACCESS_TRANSFER_WRITE_BIT;
constexpr VkAccessFlags kReads = VK_ACCESS_SHADER_READ_BIT | VK_ACCESS_TRANSFER_READ_BIT;

}  // namespace

void Commands::begin() {
  const VkCommandBufferBeginInfo request{VK_STRUCTURE_TYPE_COMMAND_BUFFER_BEGIN_INFO, nullptr,
                                         VK_COMMAND_BUFFER_USAGE_ONE_TIME_SUBMIT_BIT};
  device_->check(vk_->vkBeginCommandBuffer(buffer_, &request), "begin a command buffer");
  restart();
}

void Commands::restart() {
  hazards_.assumeAnything();
  load_ = {};
}

void Commands::admit(std::span<const Use> uses, const Load& load) {
  load_ += load;
  if (!hazards_.admit(uses)) return;
  const VkMemoryBarrier barrier{VK_STRUCTURE_TYPE_MEMORY_BARRIER, nullptr, kWrites, kReads | kWrites};
  vk_->vkCmdPipelineBarrier(buffer_, kStages, kStages, 0, 1, &barrier, 0, nullptr, 0, nullptr);
}

void Commands::dispatch(const Dispatch& dispatch, VkPipeline pipeline, VkPipelineLayout layout, uint64_t parameters,
                        uint64_t scratch) {
  admit(dispatch.uses(scratch), {1, dispatch.work});
  vk_->vkCmdBindPipeline(buffer_, VK_PIPELINE_BIND_POINT_COMPUTE, pipeline);
  const Push push{parameters, static_cast<uint64_t>(dispatch.firstGroup)};
  vk_->vkCmdPushConstants(buffer_, layout, VK_SHADER_STAGE_COMPUTE_BIT, 0, sizeof push, &push);
  const int64_t height = std::max<int64_t>(ceilDiv(dispatch.groups, kMostGroupsPerAxis), 1);
  vk_->vkCmdDispatch(buffer_, static_cast<uint32_t>(ceilDiv(dispatch.groups, height)), static_cast<uint32_t>(height),
                     1);
}

void Commands::copy(VkBuffer from, VkBuffer to, const VkBufferCopy& region, const Use& onDevice) {
  admit({&onDevice, 1}, {1, static_cast<int64_t>(region.size)});
  vk_->vkCmdCopyBuffer(buffer_, from, to, 1, &region);
}

void Commands::execute(const Commands& secondary) {
  hazards_.assumeAnything();
  admit({}, secondary.load_);
  vk_->vkCmdExecuteCommands(buffer_, 1, &secondary.buffer_);
  hazards_.assumeAnything();
}

void Commands::submit(Device::Queue queue, Mark done, Mark after) {
  const VkMemoryBarrier barrier{VK_STRUCTURE_TYPE_MEMORY_BARRIER, nullptr, kWrites, VK_ACCESS_HOST_READ_BIT};
  vk_->vkCmdPipelineBarrier(buffer_, kStages, VK_PIPELINE_STAGE_HOST_BIT, 0, 1, &barrier, 0, nullptr, 0, nullptr);
  const uint32_t waits = after.count > 0 ? 1 : 0;
  const VkTimelineSemaphoreSubmitInfo counts{
      VK_STRUCTURE_TYPE_TIMELINE_SEMAPHORE_SUBMIT_INFO, nullptr, waits, &after.count, 1, &done.count};
  const VkSubmitInfo request{
      VK_STRUCTURE_TYPE_SUBMIT_INFO, &counts, waits, &after.timeline, &kStages, 1, &buffer_, 1, &done.timeline};
  VkResult result = vk_->vkEndCommandBuffer(buffer_);
  if (result == VK_SUCCESS) result = device_->submit(queue, request);
  if (result != VK_SUCCESS) device_->lose(result, "submit work");
}

CommandPool::CommandPool(Device& device) : device_(device) {
  const VkCommandPoolCreateInfo request{.sType = VK_STRUCTURE_TYPE_COMMAND_POOL_CREATE_INFO,
                                        .queueFamilyIndex = device.adapter.queueFamily};
  pool_ =
      device.create(device.vk.vkCreateCommandPool, device.vk.vkDestroyCommandPool, request, "create a command pool");
}

VkCommandBuffer CommandPool::allocate(VkCommandBufferLevel level) {
  const VkCommandBufferAllocateInfo request{VK_STRUCTURE_TYPE_COMMAND_BUFFER_ALLOCATE_INFO, nullptr, pool_, level, 1};
  VkCommandBuffer buffer = nullptr;
  device_.check(device_.vk.vkAllocateCommandBuffers(device_.handle, &request, &buffer), "allocate a command buffer");
  return buffer;
}

void CommandPool::reset() {
  device_.check(device_.vk.vkResetCommandPool(device_.handle, pool_, 0), "reset a command pool");
}

}  // namespace scoria::vulkan
