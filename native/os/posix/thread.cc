#include "os/thread.h"

#include <pthread.h>

#include <bit>
#include <csignal>

namespace scoria::os {
namespace {

#ifdef __linux__
// The core also runs on Go's threads, which take the default size of stack. This runs before Go makes any.
__attribute__((constructor)) void enlargeDefaultStack() {
  pthread_attr_t defaults;
  if (pthread_getattr_default_np(&defaults) != 0) return;
  size_t bytes = 0;
  pthread_attr_getstacksize(&defaults, &bytes);
  if (bytes < kStackBytes && pthread_attr_setstacksize(&defaults, kStackBytes) == 0)
    pthread_setattr_default_np(&defaults);
  pthread_attr_destroy(&defaults);
}
#endif

void* runWorker(void* work) {
  sigset_t blocked;
  sigfillset(&blocked);
  for (const int fault : {SIGSEGV, SIGBUS, SIGFPE, SIGILL}) sigdelset(&blocked, fault);
  pthread_sigmask(SIG_BLOCK, &blocked, nullptr);
#ifdef __APPLE__
  pthread_setname_np("scoria-worker");
#else
  pthread_setname_np(pthread_self(), "scoria-worker");
#endif
  (*static_cast<std::function<void()>*>(work))();
  return nullptr;
}

}  // namespace

Thread::Thread(std::function<void()> work) : work_(std::move(work)) {
  pthread_attr_t attributes;
  if (pthread_attr_init(&attributes) != 0) return;
#ifdef __APPLE__
  pthread_attr_setstacksize(&attributes, kStackBytes);
#endif
  pthread_t thread{};
  if (pthread_create(&thread, &attributes, runWorker, &work_) == 0) handle_ = std::bit_cast<void*>(thread);
  pthread_attr_destroy(&attributes);
}

Thread::~Thread() {
  if (started()) pthread_join(std::bit_cast<pthread_t>(handle_), nullptr);
}

}  // namespace scoria::os
