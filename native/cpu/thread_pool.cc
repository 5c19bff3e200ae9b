#include "cpu/thread_pool.h"

#include <chrono>
#include <utility>

namespace scoria::cpu {

struct alignas(kCacheLine) ThreadPool::Job {
  // The tasks of one thread, or with very many threads of several. It is left uninitialised unless it is used.
  struct alignas(kCacheLine) Queue {
    int64_t next;
    const std::byte* afterwardsAt;
    const std::byte* afterwardsEnd;
  };
  static constexpr int kMostQueues = 32;

  Job(int64_t tasks, const void* function, Call caller, int threads, std::span<const ComingBytes> afterwards)
      : count(tasks),
        task(function),
        call(caller),
        queueCount(static_cast<int>(std::min<int64_t>({tasks, threads, kMostQueues}))) {
    for (int i = 0; i < queueCount; ++i) {
      const ComingBytes coming = i < std::ssize(afterwards) ? afterwards[i] : ComingBytes{};
      queues[i] = {i, coming.at, coming.end};
    }
  }

  // The next task of that queue, which is `count` or more if it has none.
  int64_t take(int queue) {
    int64_t* next = &queues[queue].next;
    return __atomic_load_n(next, __ATOMIC_RELAXED) >= count ? count
                                                            : __atomic_fetch_add(next, queueCount, __ATOMIC_RELAXED);
  }

  void noteAfterwards(int thread, ComingBytes& coming) const {
    if (thread < queueCount && queues[thread].afterwardsAt != nullptr)
      coming = {queues[thread].afterwardsAt, queues[thread].afterwardsEnd};
  }

  const int64_t count;
  const void* const task;
  const Call call;
  const int queueCount;
  std::exception_ptr failure;
  Job* earlier = nullptr;
  // Apart from the above, which threads read for every task.
  alignas(kCacheLine) std::atomic<int> helpers = 0;
  std::atomic<bool> drained = false;
  std::array<Queue, kMostQueues> queues;
};

ThreadPool::~ThreadPool() {
  {
    const std::lock_guard guard(sleepMutex_);
    stopping_ = true;
    ++posts_;
  }
  wake_.notify_all();
  workers_.clear();
}

void ThreadPool::run(int64_t count, const void* task, Call call, std::span<const ComingBytes> afterwards) {
  std::unique_ptr<Workspace> space;
  {
    const std::lock_guard guard(spareLock_);
    if (!spareSpaces_.empty()) {
      space = std::move(spareSpaces_.back());
      spareSpaces_.pop_back();
    }
  }
  if (!space) space = std::make_unique<Workspace>();

  Job job(count, task, call, threads_, afterwards);
  const bool shared = job.queueCount > 1;
  if (shared) share(job);
  drain(job, *space, 0);
  if (shared) {
    {
      const std::lock_guard guard(lock_);
      Job** link = &jobs_;
      while (*link != &job) link = &(*link)->earlier;
      *link = job.earlier;
      --busy_;
    }
    ComingBytes coming;
    job.noteAfterwards(0, coming);
    for (int turn = 0; job.helpers.load(std::memory_order_acquire) > 0; turn += static_cast<int>(turn < 4000)) {
      if (!coming.fetch(8)) relax(turn);
    }
  }
  {
    const std::lock_guard guard(spareLock_);
    if (std::ssize(spareSpaces_) < 2 * threads_) spareSpaces_.push_back(std::move(space));
  }
  if (job.failure) std::rethrow_exception(job.failure);
}

// At the process's limit of threads, fewer workers give the same results.
void ThreadPool::startWorkers() {
  const std::lock_guard guard(sleepMutex_);
  while (!started_ && std::ssize(workers_) < threads_ - 1) {
    const int thread = static_cast<int>(workers_.size()) + 1;
    if (!workers_.emplace_back([this, thread] { work(thread); }).started()) break;
  }
  started_ = true;
}

void ThreadPool::share(Job& job) {
  if (!started_) startWorkers();
  {
    const std::lock_guard guard(lock_);
    job.earlier = std::exchange(jobs_, &job);
    // With every thread busy, a woken worker could only take a core from a caller.
    if (++busy_ >= threads_) return;
  }
  ++posts_;
  if (sleepers_ > 0) {
    const std::lock_guard guard(sleepMutex_);
    wake_.notify_all();
  }
}

// A helper gives way when more callers have come than there are threads.
void ThreadPool::drain(Job& job, Workspace& space, int thread) {
  try {
    for (int visited = 0; visited < job.queueCount;) {
      const int64_t index = job.take((thread + visited) % job.queueCount);
      if (index >= job.count) {
        if (++visited == job.queueCount) job.drained.store(true, std::memory_order_relaxed);
        continue;
      }
      space.rewind();
      job.call(job.task, index, space);
      if (thread > 0 && busy_ > threads_) break;
    }
  } catch (...) {
    for (int queue = 0; queue < job.queueCount; ++queue)
      __atomic_store_n(&job.queues[queue].next, job.count, __ATOMIC_RELAXED);
    const std::lock_guard guard(lock_);
    job.failure = std::current_exception();
  }
  space.shrink();
}

ThreadPool::Job* ThreadPool::join() {
  const std::lock_guard guard(lock_);
  if (busy_ >= threads_) return nullptr;
  Job* oldest = nullptr;
  for (Job* job = jobs_; job != nullptr; job = job->earlier) {
    __builtin_prefetch(&job->helpers, 1);
    __builtin_prefetch(job->task);
    if (!job->drained.load(std::memory_order_relaxed)) oldest = job;
  }
  if (oldest == nullptr) return nullptr;
  ++oldest->helpers;
  ++busy_;
  return oldest;
}

// Kernels come in bursts, and waking a thread takes longer than many of them run, so spin a little first.
void ThreadPool::awaitPost(uint64_t seen, ComingBytes& coming) {
  while (posts_ == seen && coming.fetch(8)) {
  }
  using Clock = std::chrono::steady_clock;
  const auto deadline = Clock::now() + std::chrono::microseconds(300);
  for (int turn = 1; posts_ == seen; ++turn) {
    relax(turn);
    if (turn % 64 != 0 || Clock::now() < deadline) continue;
    std::unique_lock guard(sleepMutex_);
    ++sleepers_;
    wake_.wait(guard, [&] { return posts_ != seen; });
    --sleepers_;
  }
}

void ThreadPool::work(int thread) {
  Workspace space;
  ComingBytes coming;
  for (uint64_t seen = posts_; !stopping_; seen = posts_) {
    if (Job* job = join()) {
      drain(*job, space, thread);
      job->noteAfterwards(thread, coming);
      --busy_;
      job->helpers.fetch_sub(1, std::memory_order_release);
    } else {
      awaitPost(seen, coming);
    }
  }
}

}  // namespace scoria::cpu
