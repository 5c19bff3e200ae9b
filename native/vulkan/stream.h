#pragma once

#include <deque>

#include "vulkan/audit.h"
#include "vulkan/commands.h"
#include "vulkan/memory.h"
#include "vulkan/timeline.h"

namespace scoria::vulkan {

// Dispatches with their pipelines: all that is slow has been done before the stream is locked.
struct Compiled {
  std::vector<Dispatch> dispatches;
  std::vector<std::shared_ptr<Pipeline>> pipelines;
  int64_t scratchBytes = 0;
};

// Records work in order and submits it in batches. No thread waits for the device while it holds the lock.
class Stream {
 public:
  Stream(Device& device, VkPipelineLayout layout, const Load& most, std::atomic<int64_t>& submits);
  Stream(const Stream&) = delete;
  Stream& operator=(const Stream&) = delete;
  // Waits for submitted work, and drops the rest.
  ~Stream();

  // Counts finished batches.
  const Timeline& timeline() const { return timeline_; }

  // A timer gets two timestamps, one on each side of the work.
  void launch(const Compiled& compiled, uint64_t scratch, VkQueryPool timer = VK_NULL_HANDLE);
  // The secondary buffer holds those dispatches, whose parameters follow one another from that address.
  void execute(const Commands& secondary, std::span<const Dispatch> dispatches, uint64_t parameters, uint64_t scratch,
               Cancel cancel);
  void write(const Place& target, const std::byte* data, int64_t bytes, Cancel cancel = Cancel());
  // Returns the count on the timeline from which these bytes are up to date, and sees that the device will get there.
  uint64_t submitWriterOf(const Use& bytes);
  void flush();
  void sync(Cancel cancel);
  // Keeps the object, if there is one, alive until all work that is queued now has finished.
  void retire(const std::shared_ptr<void>& object, int64_t bytes = 0) noexcept;
  // Waits until the retired objects hold no more than that.
  void limitRetired(int64_t bytes);
  // Lets go of the retired objects whose work has finished.
  void tidy() noexcept { retire(nullptr); }

 private:
  using Lock = std::unique_lock<std::mutex>;

  struct Batch {
    explicit Batch(Device& device);

    CommandPool pool;
    Commands commands;
    Block parameters;
    Block uploads;
    int64_t parametersUsed = 0;
    int64_t uploadsUsed = 0;
    std::vector<Use> writes;
  };

  struct Retired {
    uint64_t batch;  // that it waits for
    std::shared_ptr<void> object;
    int64_t bytes;
  };

  // The batch being recorded, with that much room. May let go of the lock while it waits for a free one.
  Batch& open(Lock& lock, Cancel cancel, const Load& load, int64_t parameterBytes = 0, int64_t uploadBytes = 0);
  void note(Batch& batch, const Dispatch& dispatch, uint64_t parameters, uint64_t scratch);
  void submit();
  void submitIfFull();
  // Waits for everything under the lock, and lets go of all that is retired: the last resort of a call that cannot
  // fail.
  void drain() noexcept;
  void releaseRetired();

  Device& device_;
  VkPipelineLayout layout_;
  const Load most_;
  std::atomic<int64_t>& submits_;
  Timeline timeline_;

  std::mutex mutex_;
  std::array<std::unique_ptr<Batch>, 4> ring_;
  Batch* recording_ = nullptr;
  std::optional<BarrierAudit> audit_;
  uint64_t submitted_ = 0;
  std::deque<Retired> retired_;
  int64_t retiredBytes_ = 0;
};

}  // namespace scoria::vulkan
