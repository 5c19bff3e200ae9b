#pragma once

#include <map>

#include "vulkan/device.h"
#include "vulkan/dispatch.h"

namespace scoria::vulkan {

// Compiles each pipeline on first use, and keeps it.
class Pipelines {
 public:
  explicit Pipelines(Device& device);

  VkPipeline get(const PipelineKey& key);
  // All pipelines share it: one push constant, the address of the parameters.
  VkPipelineLayout layout() const { return layout_; }

 private:
  // A compilation holds up only the threads that want the same pipeline.
  struct Entry {
    std::mutex mutex;
    Owned<VkPipeline> pipeline;
  };

  Owned<VkPipeline> compile(const PipelineKey& key);

  Device& device_;
  Owned<VkPipelineLayout> layout_;
  std::mutex mutex_;
  std::map<PipelineKey, Entry> entries_;
};

}  // namespace scoria::vulkan
