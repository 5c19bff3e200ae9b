#pragma once

#include <condition_variable>
#include <exception>
#include <mutex>

#include "base/spin_lock.h"
#include "cpu/workspace.h"

namespace scoria::cpu {

// Each caller works on its own job, and idle workers join in while fewer than `threads` are busy.
class ThreadPool {
 public:
  explicit ThreadPool(int threads) : threads_(threads) {}
  ThreadPool(const ThreadPool&) = delete;
  ThreadPool& operator=(const ThreadPool&) = delete;
  ~ThreadPool();

  int threads() const { return threads_; }

  // Calls task(i, workspace) for every i below count, in any order and on any threads.
  template <class Task>
  void forEach(int64_t count, const Task& task) {
    Job job{count, &task, [](const void* f, int64_t i, Workspace& space) { (*static_cast<const Task*>(f))(i, space); }};
    run(job);
  }

  // Calls task(begin, end, workspace) over 0..count in pieces worth a thread's while. `cost` is the number of
  // elements that one item touches.
  template <class Task>
  void forRanges(int64_t count, int64_t cost, const Task& task) {
    constexpr int64_t kLeastWork = 16384;
    const int64_t least = ceilDiv(kLeastWork, std::max<int64_t>(cost, 1));
    if (threads_ == 1 || count <= least) {
      return forEach(std::min<int64_t>(count, 1), [&](int64_t, Workspace& space) { task(0, count, space); });
    }
    // Long pieces stream from memory best, and short ones leave little for the slowest thread to finish alone. So each
    // round of pieces takes half of what is left, and the last takes the rest.
    const int64_t unit = std::max(least, ceilDiv(count, int64_t{32} * threads_));
    const int64_t units = ceilDiv(count, unit);
    const auto startOf = [&](int64_t piece) {
      int64_t start = 0;
      for (; piece > 0; piece -= threads_) {
        start += std::min<int64_t>(piece, threads_) * std::max<int64_t>((units - start) / (2 * threads_), 1);
      }
      return std::min(start * unit, count);
    };
    int64_t pieces = 0;
    while (startOf(pieces) < count) pieces += threads_;
    forEach(std::min(pieces, units), [&](int64_t i, Workspace& space) {
      if (const int64_t begin = startOf(i); begin < count) task(begin, startOf(i + 1), space);
    });
  }

 private:
  struct Job {
    int64_t count;
    const void* task;
    void (*call)(const void* task, int64_t index, Workspace& space);
    std::atomic<int64_t> next = 0;
    std::atomic<int> helpers = 0;
    std::exception_ptr failure;
  };

  void run(Job& job);
  void share(Job& job);
  void drain(Job& job, Workspace& space, bool helping);
  void work();
  Job* join();
  void awaitPost(uint64_t seen);

  const int threads_;
  std::once_flag started_;
  std::vector<std::thread> workers_;

  SpinLock lock_;
  std::vector<Job*> jobs_;
  std::vector<std::unique_ptr<Workspace>> spareSpaces_;
  std::atomic<int> busy_ = 0;
  std::atomic<uint64_t> posts_ = 0;

  std::mutex sleepMutex_;
  std::condition_variable wake_;
  std::atomic<int> sleepers_ = 0;
  std::atomic<bool> stopping_ = false;
};

}  // namespace scoria::cpu
