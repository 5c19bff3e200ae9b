#include "capi/handles.h"

#include <utility>

#include "base/bookkeeping.h"

namespace scoria::capi {
namespace {

const Engine* engineOf(const Object& object) {
  if (const auto* variable = std::get_if<Variable>(&object)) return variable->tensor.storage->engine.get();
  if (const auto* plan = std::get_if<std::shared_ptr<Plan>>(&object)) return (*plan)->engine().get();
  if (const auto* engine = std::get_if<std::shared_ptr<Engine>>(&object)) return engine->get();
  return nullptr;
}

// A slot, a storage's record and the cleanup that Go keeps for it.
constexpr int64_t kTensorBytes = 512;
// Its threads' stacks and working space, or its staging memory.
constexpr int64_t kEngineBytes = 8 << 20;
// A kernel, its copy for a run, and the commands that a device records for it.
constexpr int64_t kStepBytes = 8 << 10;
// Smaller changes wait, since an atomic write would be felt by a tiny op.
constexpr int64_t kLeastReportedBytes = 64 << 10;

int64_t weightOf(const Object& object) {
  if (const auto* plan = std::get_if<std::shared_ptr<Plan>>(&object)) return ((*plan)->stepCount() + 1) * kStepBytes;
  if (std::holds_alternative<std::shared_ptr<Engine>>(object)) return kEngineBytes;
  return kTensorBytes;
}

// What an object owns. It is let go after the table's lock is, since that may free a whole graph.
using References = std::array<std::shared_ptr<const void>, 3>;

References takeReferences(Object& object) {
  if (auto* v = std::get_if<Variable>(&object)) {
    return {std::move(v->tensor.storage), std::move(v->tensor.edge.node), std::move(v->leaf)};
  }
  if (auto* engine = std::get_if<std::shared_ptr<Engine>>(&object)) return {std::move(*engine)};
  if (auto* trace = std::get_if<std::shared_ptr<Trace>>(&object)) return {std::move(*trace)};
  if (auto* plan = std::get_if<std::shared_ptr<Plan>>(&object)) return {std::move(*plan)};
  return {};
}

}  // namespace

Handles& Handles::all() {
  // Never destroyed: other threads may still be in calls while the process exits.
  static auto* const table = new Handles;
  return *table;
}

std::pair<uint64_t, Handles::Slot*> Handles::claim() {
  if (firstFree_ == 0) {
    require(size_ < UINT32_MAX, Status::OutOfMemory, "the process has too many tensors");
    if (size_ / kPageSlots == pages_.size()) pages_.push_back(std::make_unique<Page>());
    firstFree_ = size_++;
  }
  Slot& slot = at(firstFree_);
  return {uint64_t{slot.generation} << 32 | std::exchange(firstFree_, slot.nextFree), &slot};
}

void Handles::count(int64_t bytes) {
  unreported_ += bytes;
  if (std::abs(unreported_) >= kLeastReportedBytes) countBookkeeping(std::exchange(unreported_, 0));
}

uint64_t Handles::add(Object object) {
  const std::lock_guard guard(lock_);
  const auto [handle, slot] = claim();
  count(weightOf(object));
  slot->object = std::move(object);
  return handle;
}

uint64_t Handles::addUntracked(std::shared_ptr<Storage> storage, DType dtype, const Layout& layout) {
  const std::lock_guard guard(lock_);
  const auto [handle, slot] = claim();
  count(kTensorBytes);
  slot->object.emplace<Variable>(Variable{{std::move(storage), dtype, layout}});
  return handle;
}

void Handles::vacate(uint32_t index, Slot& slot) {
  // A slot whose generations have run out is not used again.
  if (++slot.generation != UINT32_MAX) slot.nextFree = std::exchange(firstFree_, index);
  slot.object = Object();
}

void Handles::release(uint64_t handle) noexcept {
  References released;
  const std::lock_guard guard(lock_);
  Slot* slot = find(handle);
  if (slot == nullptr) return;
  count(-weightOf(slot->object));
  released = takeReferences(slot->object);
  vacate(static_cast<uint32_t>(handle), *slot);
}

// A slot at a time: that needs no memory, and does not hold up other engines' calls.
void Handles::releaseAllOf(const Engine& engine) noexcept {
  for (uint32_t index = 1;; ++index) {
    References released;
    const std::lock_guard guard(lock_);
    if (index == size_) return;
    Slot& slot = at(index);
    if (engineOf(slot.object) != &engine) continue;
    count(-weightOf(slot.object));
    released = takeReferences(slot.object);
    vacate(index, slot);
  }
}

std::vector<std::shared_ptr<Plan>> Handles::plansOf(const Engine& engine) {
  std::vector<std::shared_ptr<Plan>> plans;
  const std::lock_guard guard(lock_);
  for (uint32_t index = 1; index < size_; ++index) {
    const auto* plan = std::get_if<std::shared_ptr<Plan>>(&at(index).object);
    if (plan != nullptr && (*plan)->engine().get() == &engine) plans.push_back(*plan);
  }
  return plans;
}

}  // namespace scoria::capi
