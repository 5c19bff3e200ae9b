// A plan's pool of instances.
#include "runtime/plan_instance.h"

#include "runtime/turn.h"

namespace scoria {

Plan::Instance::Instance(const Plan& plan, std::unique_ptr<Lease> memory)
    : arena(memory ? std::move(memory) : std::make_unique<Lease>(plan.engine_->pool, plan.arenaBytes_)),
      scratch(*plan.engine_),
      buffers(plan.slots_.size()) {
  for (size_t i = 0; i < buffers.size(); ++i) {
    const Slot& slot = plan.slots_[i];
    buffers[i] = slot.storage ? Buffer(*slot.storage) : Buffer{arena->address + slot.offset, slot.bytes};
  }
  kernels.reserve(plan.steps_.size());
  for (const Step& step : plan.steps_) {
    forEachOperand(kernels.emplace_back(step.kernel),
                   [&](Operand& operand) { operand.buffer = &buffers[operand.buffer - plan.names_.data()]; });
  }
}

Plan::Loan::Loan(Plan& plan, Cancel cancel) : plan_(plan) {
  std::unique_lock lock(plan.mutex_);
  // The pool is bounded only without host steps: in one, a run may be waiting for the very run that is kept out.
  while (!plan.hasHostSteps_ && plan.lent_ >= std::max(plan.engine_->threads, 2)) {
    plan.returned_.wait_until(lock, std::chrono::system_clock::now() + kPollInterval);
    cancel.check();
  }
  if (plan.idle_.empty()) {
    plan.idle_.reserve(plan.lent_ + 1);
    instance_ = std::make_unique<Instance>(plan);
  } else {
    instance_ = std::move(plan.idle_.back());
    plan.idle_.pop_back();
  }
  ++plan.lent_;
}

Plan::Loan::~Loan() {
  const std::lock_guard guard(plan_.mutex_);
  plan_.idle_.push_back(std::move(instance_));
  --plan_.lent_;
  plan_.returned_.notify_one();
}

// The list keeps its capacity, which ~Loan relies on.
void Plan::dropIdleArenas() {
  const std::lock_guard guard(mutex_);
  idle_.clear();
}

void Plan::takeArenaOf(Plan& other) {
  std::unique_ptr<Lease> arena;
  {
    const std::lock_guard guard(other.mutex_);
    if (other.idle_.empty() || other.engine_ != engine_) return;
    arena = std::move(other.idle_.back()->arena);
    other.idle_.clear();
  }
  if (arena->bytes < arenaBytes_) {
    // No later run would use a block of that size.
    arena.reset();
    return engine_->pool.releaseCache();
  }
  const std::lock_guard guard(mutex_);
  if (!idle_.empty()) return;
  idle_.reserve(lent_ + 1);
  idle_.push_back(std::make_unique<Instance>(*this, std::move(arena)));
}

}  // namespace scoria
