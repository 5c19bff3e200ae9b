#pragma once

#include "vulkan/context.h"

namespace scoria::vulkan {

// Kernels recorded once into secondary command buffers. Addresses live in the parameters, not in the commands, so
// moving a buffer costs one upload and no recording.
class RecordedReplay final : public Replay {
 public:
  RecordedReplay(Context& context, std::span<const Kernel> kernels, Allocator& allocator,
                 std::atomic<int64_t>& dispatches);
  RecordedReplay(const RecordedReplay&) = delete;
  RecordedReplay& operator=(const RecordedReplay&) = delete;
  ~RecordedReplay() override;

  void run(Cancel cancel) override;

 private:
  void record(uint64_t scratch);
  void uploadParameters(uint64_t scratch, Cancel cancel);

  Context& context_;
  Allocator& allocator_;
  std::atomic<int64_t>& dispatches_;
  Compiled compiled_;
  std::shared_ptr<CommandPool> pool_;
  std::vector<Commands> segments_;
  std::vector<std::byte> staged_;
  std::vector<std::byte> uploaded_;  // what the device will hold when the stream reaches the next run
  uint64_t parameters_ = 0;
};

}  // namespace scoria::vulkan
