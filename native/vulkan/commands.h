// Recording, as the stream and replays share it.
#pragma once

#include "vulkan/load.h"
#include "vulkan/pipelines.h"
#include "vulkan/recorder.h"

namespace scoria::vulkan {

// A count on a timeline.
struct Mark {
  VkSemaphore timeline = VK_NULL_HANDLE;
  uint64_t count = 0;
};

// A command buffer that adds a barrier wherever its commands conflict.
class Commands {
 public:
  Commands(Device& device, VkCommandBuffer buffer)
      : device_(&device), vk_(&device.vk), recorder_(device, buffer), hazards_(device.switches.alwaysBars) {}

  VkCommandBuffer buffer() const { return recorder_.buffer(); }
  std::span<const Recorded> transcript() const { return recorder_.transcript(); }
  const Load& load() const { return load_; }

  // Starts a primary buffer, whose pool has been reset.
  void begin();
  // Makes the next command wait for all earlier ones in the queue.
  void separate() { hazards_.assumeAnything(); }
  void dispatch(const Dispatch& dispatch, VkPipeline pipeline, VkPipelineLayout layout, uint64_t parameters,
                uint64_t scratch);
  void copy(VkBuffer from, VkBuffer to, const VkBufferCopy& region, const Use& onDevice);
  void execute(const Commands& secondary);
  // Ends the buffer and queues it. Once it is done, the host sees all that it wrote. A failure loses the device.
  void submit(Device::Queue queue, Mark done, Mark after = {});

 private:
  void admit(std::span<const Use> uses, const Load& load);

  Device* device_;
  const Functions* vk_;
  Recorder recorder_;
  Hazards hazards_;
  Load load_;
};

// Command buffers that are reset and freed together.
class CommandPool {
 public:
  explicit CommandPool(Device& device);

  VkCommandBuffer allocate(VkCommandBufferLevel level);
  void reset();

 private:
  Device& device_;
  Owned<VkCommandPool> pool_;
};

}  // namespace scoria::vulkan
