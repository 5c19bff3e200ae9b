#pragma once

#include <atomic>
#include <thread>

namespace scoria {

// One turn of a busy wait. After a while it yields, in case the awaited thread needs this core.
inline void relax(int turn) {
  if (turn > 2000) return std::this_thread::yield();
#ifdef __x86_64__
  __builtin_ia32_pause();
#endif
}

// For sections of a few instructions, where a mutex's sleep would cost more than the work.
class SpinLock {
 public:
  void lock() {
    for (int turn = 0; held_.exchange(true, std::memory_order_acquire); turn += static_cast<int>(turn < 4000)) {
      relax(turn);
    }
  }
  void unlock() { held_.store(false, std::memory_order_release); }

 private:
  std::atomic<bool> held_ = false;
};

}  // namespace scoria
