#pragma once

#include "vulkan/device.h"

namespace scoria::vulkan {

// A count that the device raises as it finishes submissions.
class Timeline {
 public:
  explicit Timeline(Device& device);

  operator VkSemaphore() const { return semaphore_; }
  uint64_t reached() const;
  void await(uint64_t count, Cancel cancel) const;
  // For the fault switch: every later wait finds the device lost.
  void feignLoss() { feignsLoss_ = true; }
  bool feignsLoss() const { return feignsLoss_; }

 private:
  Device& device_;
  Owned<VkSemaphore> semaphore_;
  // On a pretended chip every wait succeeds, and the semaphore never moves.
  mutable std::atomic<uint64_t> awaited_ = 0;
  std::atomic<bool> feignsLoss_ = false;
};

}  // namespace scoria::vulkan
