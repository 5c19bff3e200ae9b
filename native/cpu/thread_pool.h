#pragma once

#include <condition_variable>
#include <exception>
#include <list>
#include <mutex>

#include "base/spin_lock.h"
#include "cpu/coming_bytes.h"
#include "cpu/workspace.h"
#include "os/thread.h"

namespace scoria::cpu {

// Each caller works on its own job, and idle workers join in while fewer than `threads` are busy.
//
// A cache line takes hundreds of nanoseconds to move between some cores. So thread t, where the caller is 0, first does
// the tasks whose number is t modulo the threads, and only then others'. From one kernel to the next it then finds its
// data in its own cache.
class ThreadPool {
 public:
  explicit ThreadPool(int threads) : threads_(threads) {}
  ThreadPool(const ThreadPool&) = delete;
  ThreadPool& operator=(const ThreadPool&) = delete;
  ~ThreadPool();

  int threads() const { return threads_; }

  // Calls task(i, workspace) for every i below count, in any order and on any threads. When thread t next has to wait,
  // it fetches afterwards[t].
  template <class Task>
  void forEach(int64_t count, const Task& task, std::span<const ComingBytes> afterwards = {}) {
    run(
        count, &task, [](const void* f, int64_t i, Workspace& space) { (*static_cast<const Task*>(f))(i, space); },
        afterwards);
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
    // thread's part is cut into a half, a quarter and so on.
    const int64_t parts = std::min<int64_t>(threads_, ceilDiv(count, least));
    const int64_t rounds =
        std::clamp<int64_t>(std::bit_width(static_cast<uint64_t>(ceilDiv(count, parts) / least)), 1, 6);
    forEach(parts * rounds, [&task, count, parts, rounds](int64_t i, Workspace& space) {
      const int64_t part = i % parts, round = i / parts;
      const int64_t last = count * (part + 1) / parts, length = last - count * part / parts;
      const int64_t begin = last - (length >> round), end = round + 1 < rounds ? last - (length >> (round + 1)) : last;
      if (begin < end) task(begin, end, space);
    });
  }

 private:
  using Call = void (*)(const void* task, int64_t index, Workspace& space);
  struct Job;

  void run(int64_t count, const void* task, Call call, std::span<const ComingBytes> afterwards);
  void startWorkers();
  void share(Job& job);
  void drain(Job& job, Workspace& space, int thread);
  void work(int thread);
  Job* join();
  void awaitPost(uint64_t seen, ComingBytes& coming);

  const int threads_;
  std::atomic<bool> started_ = false;
  std::list<os::Thread> workers_;

  // Each of these groups has a cache line, so that waiting workers do not take the callers' away.
  alignas(kCacheLine) SpinLock spareLock_;
  std::vector<std::unique_ptr<Workspace>> spareSpaces_;

  alignas(kCacheLine) SpinLock lock_;
  Job* jobs_ = nullptr;  // the latest, which links to the others
  std::atomic<int> busy_ = 0;

  alignas(kCacheLine) std::atomic<uint64_t> posts_ = 0;
  std::atomic<int> sleepers_ = 0;
  std::atomic<bool> stopping_ = false;

  alignas(kCacheLine) std::mutex sleepMutex_;
  std::condition_variable wake_;
};

}  // namespace scoria::cpu
