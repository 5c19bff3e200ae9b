#pragma once

#include <chrono>
#include <mutex>

#include "kernel/backend.h"

namespace scoria {

// A kernel's family, sizes and label, separated by tabs.
std::string describe(const Kernel& kernel, const std::string& label);

// The device's time for each kernel, while it is on.
class Profile {
 public:
  using Clock = std::chrono::steady_clock;

  bool isOn() const { return on_.load(std::memory_order_relaxed); }
  void start();
  // A line for each kernel: its start and its duration in nanoseconds, then its description.
  std::string stop();
  void add(Clock::time_point launched, int64_t nanoseconds, const std::string& description);

 private:
  std::atomic<bool> on_ = false;
  std::mutex mutex_;
  Clock::time_point start_;
  std::string lines_;
};

}  // namespace scoria
