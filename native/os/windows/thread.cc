#include "os/thread.h"

#include "os/windows/win32.h"

namespace scoria::os {
namespace {

DWORD WINAPI runWorker(void* work) {
  (*static_cast<std::function<void()>*>(work))();
  return 0;
}

}  // namespace

Thread::Thread(std::function<void()> work)
    : work_(std::move(work)),
      handle_(CreateThread(nullptr, kStackBytes, runWorker, &work_, STACK_SIZE_PARAM_IS_A_RESERVATION, nullptr)) {}

Thread::~Thread() {
  if (!started()) return;
  WaitForSingleObject(handle_, INFINITE);
  CloseHandle(handle_);
}

}  // namespace scoria::os
