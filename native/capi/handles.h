#pragma once

#include <variant>

#include "autograd/node.h"
#include "base/spin_lock.h"
#include "runtime/plan.h"

namespace scoria::capi {

struct Variable {
  Tensor tensor;
  std::shared_ptr<Node> leaf;  // holds the accumulator, also while the tensor is not tracked
  uint64_t trace = 0;          // in which it was made
};

using Object =
    std::variant<std::monostate, Variable, std::shared_ptr<Engine>, std::shared_ptr<Trace>, std::shared_ptr<Plan>>;

// The process's table of live objects.
class Handles {
 public:
  static Handles& all();

  uint64_t add(Object object);
  uint64_t addUntracked(std::shared_ptr<Storage> storage, DType dtype, const Layout& layout);
  void release(uint64_t handle) noexcept;
  void releaseAllOf(const Engine& engine) noexcept;
  std::vector<std::shared_ptr<Plan>> plansOf(const Engine& engine);

  // Calls f with the object, under the table's lock. f must not let go of the last reference to anything.
  template <class T, class F>
  auto with(uint64_t handle, const char* what, const F& f) {
    const std::lock_guard guard(lock_);
    Slot* slot = find(handle);
    T* object = slot != nullptr ? std::get_if<T>(&slot->object) : nullptr;
    require(object != nullptr, Status::Closed, what, " is closed");
    return f(*object);
  }

  // The same for two tensors at once. If either is closed, it returns false.
  template <class F>
  bool withTensors(uint64_t first, uint64_t second, const F& f) {
    const std::lock_guard guard(lock_);
    const auto variable = [&](Slot* slot) { return slot != nullptr ? std::get_if<Variable>(&slot->object) : nullptr; };
    const Variable *a = variable(find(first)), *b = variable(find(second));
    return a != nullptr && b != nullptr && f(a->tensor, b->tensor);
  }

  template <class T>
  std::shared_ptr<T> shared(uint64_t handle, const char* what) {
    return with<std::shared_ptr<T>>(handle, what, [](const std::shared_ptr<T>& object) { return object; });
  }

 private:
  struct Slot {
    Object object;
    uint32_t generation = 1;
    uint32_t nextFree = 0;
  };

  static constexpr uint32_t kPageSlots = 256;
  using Page = std::array<Slot, kPageSlots>;

  Slot& at(uint32_t index) { return (*pages_[index / kPageSlots])[index % kPageSlots]; }
  Slot* find(uint64_t handle) {
    const auto index = static_cast<uint32_t>(handle);
    return index != 0 && index < size_ && at(index).generation == handle >> 32 ? &at(index) : nullptr;
  }
  std::pair<uint64_t, Slot*> claim();
  void count(int64_t bytes);
  void vacate(uint32_t index, Slot& slot);

  SpinLock lock_;
  std::vector<std::unique_ptr<Page>> pages_;
  uint32_t size_ = 1;  // slot 0 ends the free list
  uint32_t firstFree_ = 0;
  int64_t unreported_ = 0;  // bytes of bookkeeping
};

}  // namespace scoria::capi
