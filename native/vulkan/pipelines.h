#pragma once

#include <map>

#include "vulkan/dispatch.h"
#include "vulkan/pipeline_cache.h"

namespace scoria::vulkan {

// Push in common.glsl.
struct Push {
  uint64_t parameters;
  uint64_t firstGroup;
};

// Compiles each pipeline on first use, and keeps it.
class Pipelines {
 public:
  explicit Pipelines(Device& device);

  VkPipeline get(const PipelineKey& key);
  void saveIfDue() noexcept { cache_.saveIfDue(); }
  // All pipelines share it. It holds a Push and nothing else.
  VkPipelineLayout layout() const { return layout_; }

 private:
  // A compilation holds up only the threads that want the same pipeline.
  struct Entry {
    std::mutex mutex;
    Owned<VkPipeline> pipeline;
  };

  Owned<VkPipeline> compile(const PipelineKey& key);

  Device& device_;
  PipelineCache cache_;
  Owned<VkPipelineLayout> layout_;
  std::mutex mutex_;
  std::map<PipelineKey, Entry> entries_;
};

}  // namespace scoria::vulkan
