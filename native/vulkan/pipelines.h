#pragma once

#include <map>

#include "base/bookkeeping.h"
#include "vulkan/dispatch.h"
#include "vulkan/pipeline_cache.h"

namespace scoria::vulkan {

// Push in common.glsl.
struct Push {
  uint64_t parameters;
  uint64_t firstGroup;
};

// A compiled shader.
class Pipeline {
 public:
  // About what a driver holds for one, at most.
  static constexpr int64_t kBytes = 2 << 20;

  Pipeline() { countBookkeeping(kBytes); }
  Pipeline(const Pipeline&) = delete;
  Pipeline& operator=(const Pipeline&) = delete;
  ~Pipeline() { countBookkeeping(-kBytes); }

  VkPipeline handle() const { return handle_; }

 private:
  friend class Pipelines;

  std::mutex mutex_;  // a compilation holds up only the threads that want the same pipeline
  Owned<VkPipeline> handle_;
};

// Compiles each pipeline on first use. It keeps those that are held, and a few more that were used last.
class Pipelines {
 public:
  // A plan holds its pipelines. An eager launch does not, so a loop of them relies on the idle ones.
  enum class User : uint8_t { Plan, Launch };
  // The room for idle pipelines starts small, and grows whenever a launch asks for one that was dropped.
  static constexpr size_t kFirstRoom = 32;
  static constexpr size_t kRoomStep = 4;
  static constexpr size_t kMostRoom = 512;

  explicit Pipelines(Device& device);

  std::shared_ptr<Pipeline> get(const PipelineKey& key, User user);
  // Whether there may be a surplus because of new pipelines.
  bool hasGrown() const { return grown_; }
  // Drops the idle pipelines that have no room, and hands them over: queued work may still use them.
  std::vector<std::shared_ptr<Pipeline>> takeSurplus();
  void saveIfDue() noexcept { cache_.saveIfDue(); }
  // All pipelines share it. It holds a Push and nothing else.
  VkPipelineLayout layout() const { return layout_; }

 private:
  struct Entry {
    std::shared_ptr<Pipeline> pipeline;  // absent once it is dropped
    uint64_t lastUse = 0;
  };
  using Entries = std::map<PipelineKey, Entry>;

  Owned<VkPipeline> compile(const PipelineKey& key);

  Device& device_;
  PipelineCache cache_;
  Owned<VkPipelineLayout> layout_;
  std::mutex mutex_;
  Entries entries_;
  uint64_t clock_ = 0;
  size_t room_ = kFirstRoom;
  std::atomic<bool> grown_ = false;
};

}  // namespace scoria::vulkan
