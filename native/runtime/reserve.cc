#include "runtime/reserve.h"

namespace scoria {

Buffer Reserve::allocate(int64_t bytes) {
  try {
    return engine_.pool.allocate(bytes);
  } catch (const Error& error) {
    if (!overdraws || error.status() != Status::OutOfMemory) throw;
  }
  const std::lock_guard guard(mutex_);
  overdrawn_.reserve(overdrawn_.size() + 1);
  return {overdrawn_.emplace_back(engine_.backend->allocate(bytes)), bytes};
}

void Reserve::release(const Buffer& buffer) noexcept {
  std::unique_lock lock(mutex_);
  const bool overdrawn = std::erase(overdrawn_, buffer.address) > 0;
  lock.unlock();
  if (overdrawn) engine_.backend->free(buffer);
  else engine_.pool.release(buffer);
}

}  // namespace scoria
