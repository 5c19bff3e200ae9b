#include "vulkan/commands.h"

namespace scoria::vulkan {
namespace {

constexpr VkAccessFlags kWrites = VK_ACCESS_SHADER_WRITE_BIT | VK_ACCESS_TRANSFER_WRITE_BIT;
constexpr VkAccessFlags kReads = VK_ACCESS_SHADER_READ_BIT | VK_ACCESS_TRANSFER_READ_BIT;

}  // namespace

void Commands::begin() {
  const VkCommandBufferBeginInfo request{VK_STRUCTURE_TYPE_COMMAND_BUFFER_BEGIN_INFO, nullptr,
                                         VK_COMMAND_BUFFER_USAGE_ONE_TIME_SUBMIT_BIT};
  device_->check(vk_->vkBeginCommandBuffer(buffer(), &request), "begin a command buffer");
  recorder_.clear();
  load_ = {};
  separate();
}

void Commands::admit(std::span<const Use> uses, const Load& load) {
  load_ += load;
  if (!hazards_.admit(uses)) return;
  if (const uint64_t dropped = device_->switches.droppedBarrier; dropped != 0 && ++device_->barriers == dropped) return;
  recorder_.barrier({Recorded::Barrier, kWorkStages, kWorkStages, kWrites, kReads | kWrites});
}

void Commands::dispatch(const Dispatch& dispatch, VkPipeline pipeline, VkPipelineLayout layout, uint64_t parameters,
                        uint64_t scratch) {
  admit(dispatch.uses(scratch), loadOf(dispatch));
  vk_->vkCmdBindPipeline(buffer(), VK_PIPELINE_BIND_POINT_COMPUTE, pipeline);
  const Push push{parameters, static_cast<uint64_t>(dispatch.firstGroup)};
  vk_->vkCmdPushConstants(buffer(), layout, VK_SHADER_STAGE_COMPUTE_BIT, 0, sizeof push, &push);
  const int64_t height = std::max<int64_t>(ceilDiv(dispatch.groups, kMostGroupsPerAxis), 1);
  recorder_.dispatch(ceilDiv(dispatch.groups, height), height);
}

void Commands::copy(VkBuffer from, VkBuffer to, const VkBufferCopy& region, const Use& onDevice) {
  admit({&onDevice, 1}, loadOfCopy(static_cast<int64_t>(region.size)));
  recorder_.copy(from, to, region);
}

void Commands::execute(const Commands& secondary) {
  separate();
  admit({}, secondary.load_);
  recorder_.execute(secondary.recorder_);
  separate();
}

void Commands::submit(Device::Queue queue, Mark done, Mark after) {
  recorder_.barrier({Recorded::Barrier, kWorkStages, VK_PIPELINE_STAGE_HOST_BIT, kWrites, VK_ACCESS_HOST_READ_BIT});
  VkCommandBuffer commands = buffer();
  const uint32_t waits = after.count > 0 ? 1 : 0;
  const VkTimelineSemaphoreSubmitInfo counts{
      VK_STRUCTURE_TYPE_TIMELINE_SEMAPHORE_SUBMIT_INFO, nullptr, waits, &after.count, 1, &done.count};
  const VkSubmitInfo request{
      VK_STRUCTURE_TYPE_SUBMIT_INFO, &counts, waits, &after.timeline, &kWorkStages, 1, &commands, 1, &done.timeline};
  VkResult result = vk_->vkEndCommandBuffer(buffer());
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
