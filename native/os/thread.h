#pragma once

#include <cstdint>
#include <functional>

namespace scoria::os {

// musl would give a thread only 128 KiB.
inline constexpr int64_t kStackBytes = 2 << 20;

// A worker, which leaves signals to the host program's own threads. Destroying it waits for its end.
class Thread {
 public:
  explicit Thread(std::function<void()> work);
  Thread(const Thread&) = delete;
  Thread& operator=(const Thread&) = delete;
  ~Thread();

  // False if the process is at its limit of threads.
  bool started() const { return handle_ != nullptr; }

 private:
  std::function<void()> work_;
  void* handle_ = nullptr;
};

}  // namespace scoria::os
