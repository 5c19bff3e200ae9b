#pragma once

#include "vulkan/readback.h"

namespace scoria::vulkan {

// The parts of an open device, in the order in which they depend on each other.
struct Context {
  Context(int index, std::atomic<int64_t>& submits);

  // Waits for retired blocks to go before it gives up.
  uint64_t allocate(int64_t bytes);
  void free(uint64_t address) noexcept;
  // The kernels share one scratch area.
  Compiled compile(std::span<const Kernel> kernels, Pipelines::User user = Pipelines::User::Launch);
  Compiled compile(std::vector<Dispatch> dispatches, int64_t scratchBytes, Pipelines::User user);
  void trimPipelines() noexcept;
  // For a caller that has just waited for the device.
  void afterWait();

  Instance instance;
  Device device;
  const Target target;
  Pipelines pipelines;
  Memory memory;
  std::optional<AccessAudit> audit;
  Stream stream;
  Readback readback;
};

// A kernel's working memory, if it needs any.
class Scratch {
 public:
  Scratch(Allocator& allocator, int64_t bytes) {
    if (bytes > 0) lease_.emplace(allocator, bytes);
  }
  uint64_t address() const { return lease_ ? lease_->address : 0; }

 private:
  std::optional<Lease> lease_;
};

}  // namespace scoria::vulkan
