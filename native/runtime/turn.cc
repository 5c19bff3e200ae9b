#include "runtime/turn.h"

#include <condition_variable>

namespace scoria {
namespace {

struct Turns {
  std::mutex mutex;
  std::condition_variable ended;
};

// Never destroyed: other threads may still be in runs while the process exits.
Turns& turns() {
  static auto* const all = new Turns;
  return *all;
}

}  // namespace

Turn::Turn(std::vector<Storage*> storages, Cancel cancel) : storages_(std::move(storages)) {
  if (storages_.empty()) return;
  std::unique_lock lock(turns().mutex);
  while (std::ranges::any_of(storages_, &Storage::inTurn)) {
    turns().ended.wait_until(lock, std::chrono::system_clock::now() + kPollInterval);
    cancel.check();
  }
  for (Storage* storage : storages_) storage->inTurn = true;
}

Turn::~Turn() {
  if (storages_.empty()) return;
  const std::lock_guard guard(turns().mutex);
  for (Storage* storage : storages_) storage->inTurn = false;
  turns().ended.notify_all();
}

}  // namespace scoria
