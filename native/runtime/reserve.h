#pragma once

#include "runtime/engine.h"

namespace scoria {

// Working memory for a run's kernels. A run that has begun to write must finish, so from then on a kernel may borrow
// past the engine's limit.
class Reserve : public Allocator {
 public:
  explicit Reserve(Engine& engine) : engine_(engine) {}

  Buffer allocate(int64_t bytes) override;
  void release(const Buffer& buffer) noexcept override;

  bool overdraws = false;

 private:
  Engine& engine_;
  std::mutex mutex_;
  std::vector<uint64_t> overdrawn_;
};

}  // namespace scoria
