#include "cpu/thread_pool.h"

#include <pthread.h>

#include <chrono>
#include <csignal>

namespace scoria::cpu {

ThreadPool::~ThreadPool() {
  {
    const std::lock_guard guard(sleepMutex_);
    stopping_ = true;
    ++posts_;
  }
  wake_.notify_all();
  for (std::thread& worker : workers_) worker.join();
}

void ThreadPool::run(Job& job) {
  std::unique_ptr<Workspace> space;
  {
    const std::lock_guard guard(lock_);
    if (!spareSpaces_.empty()) {
      space = std::move(spareSpaces_.back());
      spareSpaces_.pop_back();
    }
  }
  if (!space) space = std::make_unique<Workspace>();

  const bool shared = job.count > 1 && threads_ > 1;
  if (shared) share(job);
  drain(job, *space, false);
  if (shared) {
    {
      const std::lock_guard guard(lock_);
      std::erase(jobs_, &job);
      --busy_;
    }
    for (int turn = 0; job.helpers.load(std::memory_order_acquire) > 0; turn += static_cast<int>(turn < 4000)) {
      relax(turn);
    }
  }
  {
    const std::lock_guard guard(lock_);
    if (std::ssize(spareSpaces_) < 2 * threads_) spareSpaces_.push_back(std::move(space));
  }
  if (job.failure) std::rethrow_exception(job.failure);
}

void ThreadPool::share(Job& job) {
  std::call_once(started_, [this] {
    try {
      while (std::ssize(workers_) < threads_ - 1) workers_.emplace_back([this] { work(); });
    } catch (const std::system_error&) {
      // At the process's thread limit, fewer workers give the same results.
    }
  });
  {
    const std::lock_guard guard(lock_);
    jobs_.push_back(&job);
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
void ThreadPool::drain(Job& job, Workspace& space, bool helping) {
  try {
    for (int64_t i = job.next++; i < job.count; i = job.next++) {
      space.rewind();
      job.call(job.task, i, space);
      if (helping && busy_ > threads_) break;
    }
  } catch (...) {
    job.next = job.count;
    const std::lock_guard guard(lock_);
    job.failure = std::current_exception();
  }
  space.shrink();
}

ThreadPool::Job* ThreadPool::join() {
  const std::lock_guard guard(lock_);
  if (busy_ >= threads_) return nullptr;
  for (Job* job : jobs_) {
    if (job->next >= job->count) continue;
    ++job->helpers;
    ++busy_;
    return job;
  }
  return nullptr;
}

// Kernels come in bursts, and waking a thread takes longer than many of them run, so spin a little first.
void ThreadPool::awaitPost(uint64_t seen) {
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

void ThreadPool::work() {
  // Signals are for the host program's own threads.
  sigset_t blocked;
  sigfillset(&blocked);
  for (const int fault : {SIGSEGV, SIGBUS, SIGFPE, SIGILL}) sigdelset(&blocked, fault);
  pthread_sigmask(SIG_BLOCK, &blocked, nullptr);
  pthread_setname_np(pthread_self(), "scoria-worker");

  Workspace space;
  for (uint64_t seen = posts_; !stopping_; seen = posts_) {
    if (Job* job = join()) {
      drain(*job, space, true);
      --busy_;
      job->helpers.fetch_sub(1, std::memory_order_release);
    } else {
      awaitPost(seen);
    }
  }
}

}  // namespace scoria::cpu
