#pragma once

#include "runtime/pool.h"
#include "runtime/profile.h"

namespace scoria {

// The implicit seeds: SplitMix64, whose state steps by a constant.
class SeedSequence {
 public:
  uint64_t state() const { return state_; }
  void setState(uint64_t state) { state_ = state; }
  // Claims the next `count` seeds, and returns the state that they follow.
  uint64_t claim(uint64_t count) { return state_.fetch_add(count * kStep); }
  // Undoes a claim, unless another has been made since.
  void giveBack(uint64_t before, uint64_t count) {
    uint64_t after = before + count * kStep;
    state_.compare_exchange_strong(after, before);
  }

  static uint64_t seedAfter(uint64_t state, uint64_t skipped) {
    uint64_t z = state + (skipped + 1) * kStep;
    z = (z ^ z >> 30) * 0xbf58476d1ce4e5b9;
    z = (z ^ z >> 27) * 0x94d049bb133111eb;
    return z ^ z >> 31;
  }

 private:
  static constexpr uint64_t kStep = 0x9e3779b97f4a7c15;
  std::atomic<uint64_t> state_ = 0;
};

// One device and what belongs to it. Every storage keeps its engine alive.
class Engine {
 public:
  Engine(std::unique_ptr<Backend> device, int threadCount, int64_t memoryLimit)
      : backend(std::move(device)), pool(*backend, memoryLimit), threads(threadCount) {}

  // The label names the ops that the kernel serves.
  void launch(const Kernel& kernel, const char* label, const char* suffix = "") {
    if (!profile.isOn()) return backend->launch(kernel, pool);
    const auto launched = Profile::Clock::now();
    profile.add(launched, backend->launchTimed(kernel, pool), describe(kernel, text(label, suffix)));
  }

  const std::unique_ptr<Backend> backend;
  Pool pool;
  const int threads;
  SeedSequence seeds;
  Profile profile;
  std::atomic<int64_t> hostWaits = 0;
};

}  // namespace scoria
