#include "capi/handles.h"

#include <utility>

namespace scoria::capi {
namespace {

const Engine* engineOf(const Object& object) {
  if (const auto* variable = std::get_if<Variable>(&object)) return variable->tensor.storage->engine.get();
  if (const auto* plan = std::get_if<std::shared_ptr<Plan>>(&object)) return (*plan)->engine().get();
  if (const auto* engine = std::get_if<std::shared_ptr<Engine>>(&object)) return engine->get();
  return nullptr;
}

}  // namespace

Handles& Handles::all() {
  // Never destroyed: other threads may still be in calls while the process exits.
  static auto* const table = new Handles;
  return *table;
}

uint64_t Handles::add(Object object) {
  const std::lock_guard guard(lock_);
  if (firstFree_ == 0) {
    slots_.emplace_back();
    firstFree_ = static_cast<uint32_t>(slots_.size() - 1);
  }
  Slot& slot = slots_[firstFree_];
  slot.object = std::move(object);
  return uint64_t{slot.generation} << 32 | std::exchange(firstFree_, slot.nextFree);
}

Handles::Slot* Handles::find(uint64_t handle) {
  const auto index = static_cast<uint32_t>(handle);
  return index != 0 && index < slots_.size() && slots_[index].generation == handle >> 32 ? &slots_[index] : nullptr;
}

Object Handles::vacate(uint32_t index) {
  Slot& slot = slots_[index];
  // A slot whose generations have run out is not used again.
  if (++slot.generation != UINT32_MAX) slot.nextFree = std::exchange(firstFree_, index);
  return std::exchange(slot.object, {});
}

void Handles::release(uint64_t handle) noexcept {
  Object released;  // destroyed after the lock is let go, since that may free a whole graph
  const std::lock_guard guard(lock_);
  if (find(handle) != nullptr) released = vacate(static_cast<uint32_t>(handle));
}

void Handles::releaseAllOf(const Engine& engine) {
  std::vector<Object> released;
  const std::lock_guard guard(lock_);
  for (uint32_t index = 1; index < slots_.size(); ++index) {
    if (engineOf(slots_[index].object) == &engine) released.push_back(vacate(index));
  }
}

}  // namespace scoria::capi
