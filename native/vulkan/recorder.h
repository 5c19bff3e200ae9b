#pragma once

#include "vulkan/device.h"

namespace scoria::vulkan {

inline constexpr VkPipelineStageFlags kWorkStages =
    VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT | VK_PIPELINE_STAGE_TRANSFER_BIT;

// One command as the driver got it.
struct Recorded {
  enum Kind : uint8_t { Dispatch, Copy, Barrier };
  Kind kind;
  VkPipelineStageFlags earlierStages = 0;
  VkPipelineStageFlags laterStages = 0;
  VkAccessFlags earlierAccesses = 0;
  VkAccessFlags laterAccesses = 0;
};

// Puts work and barriers into a command buffer, and decides nothing. For the audit, it keeps a transcript.
class Recorder {
 public:
  Recorder(const Device& device, VkCommandBuffer buffer)
      : vk_(&device.vk), buffer_(buffer), transcribes_(device.switches.auditsBarriers()) {}

  VkCommandBuffer buffer() const { return buffer_; }
  std::span<const Recorded> transcript() const { return transcript_; }
  void clear() { transcript_.clear(); }

  void barrier(const Recorded& b) {
    note({&b, 1});
    const VkMemoryBarrier memory{VK_STRUCTURE_TYPE_MEMORY_BARRIER, nullptr, b.earlierAccesses, b.laterAccesses};
    vk_->vkCmdPipelineBarrier(buffer_, b.earlierStages, b.laterStages, 0, 1, &memory, 0, nullptr, 0, nullptr);
  }
  void dispatch(int64_t width, int64_t height) {
    note(std::array{Recorded{Recorded::Dispatch}});
    vk_->vkCmdDispatch(buffer_, static_cast<uint32_t>(width), static_cast<uint32_t>(height), 1);
  }
  void copy(VkBuffer from, VkBuffer to, const VkBufferCopy& region) {
    note(std::array{Recorded{Recorded::Copy}});
    vk_->vkCmdCopyBuffer(buffer_, from, to, 1, &region);
  }
  void execute(const Recorder& secondary) {
    note(secondary.transcript_);
    vk_->vkCmdExecuteCommands(buffer_, 1, &secondary.buffer_);
  }

 private:
  void note(std::span<const Recorded> commands) {
    if (transcribes_) transcript_.insert(transcript_.end(), commands.begin(), commands.end());
  }

  const Functions* vk_;
  VkCommandBuffer buffer_;
  bool transcribes_;
  std::vector<Recorded> transcript_;
};

}  // namespace scoria::vulkan
