// Replays a plan.
#include "runtime/plan_instance.h"

namespace scoria {
namespace {

// How often a waiting run looks at its cancel flag.
constexpr auto kPollInterval = std::chrono::milliseconds(2);

// Takes the storages' locks in one global order, so that runs cannot deadlock.
std::vector<std::unique_lock<std::timed_mutex>> takeTurn(std::vector<Storage*> storages, Cancel cancel) {
  std::ranges::sort(storages);
  storages.erase(std::unique(storages.begin(), storages.end()), storages.end());
  std::vector<std::unique_lock<std::timed_mutex>> locks;
  locks.reserve(storages.size());
  for (Storage* storage : storages) {
    auto& lock = locks.emplace_back(storage->turn, std::try_to_lock);
    while (!lock.owns_lock() && !lock.try_lock_until(std::chrono::system_clock::now() + kPollInterval)) cancel.check();
  }
  return locks;
}

bool canBindDirectly(const Tensor& input) { return input.layout.isDense() && input.operand().address() % 16 == 0; }

}  // namespace

Plan::Instance::Instance(const Plan& plan) : arena(plan.engine_->pool, plan.arenaBytes_), buffers(plan.slots_.size()) {
  for (size_t i = 0; i < buffers.size(); ++i) {
    const Slot& slot = plan.slots_[i];
    buffers[i] = slot.storage ? Buffer(*slot.storage) : Buffer{arena.address + slot.offset, slot.bytes};
  }
  for (const Step& step : plan.steps_) {
    forEachOperand(kernels.emplace_back(step.kernel),
                   [&](Operand& operand) { operand.buffer = &buffers[operand.buffer - plan.names_.data()]; });
  }
}

// An instance from the plan's bounded pool, for the length of one run.
class Plan::Loan {
 public:
  Loan(Plan& plan, Cancel cancel) : plan_(plan) {
    std::unique_lock lock(plan.mutex_);
    while (plan.lent_ >= std::max(plan.engine_->threads, 2)) {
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
  Loan(const Loan&) = delete;
  Loan& operator=(const Loan&) = delete;
  ~Loan() {
    const std::lock_guard guard(plan_.mutex_);
    plan_.idle_.push_back(std::move(instance_));
    --plan_.lent_;
    plan_.returned_.notify_one();
  }

  Instance* operator->() const { return instance_.get(); }

 private:
  Plan& plan_;
  std::unique_ptr<Instance> instance_;
};

bool Plan::accepts(const Tensors& inputs) const {
  for (size_t i = 0; i < inputs_.size(); ++i) {
    if (!usesInput(i)) continue;
    const bool written = slots_[inputs_[i]].written;
    for (const Slot& slot : slots_) {
      if (slot.storage == inputs.at(i).storage && (written || slot.written)) return false;
    }
    for (size_t j = 0; written && j < inputs_.size(); ++j) {
      if (j != i && usesInput(j) && inputs[i].operand().overlaps(inputs.at(j).operand())) return false;
    }
  }
  return true;
}

void Plan::writeSeeds(uint64_t address, uint64_t round) {
  const bool first = !hasRun_.exchange(true);
  const auto draws = [&](const TracedSeed& seed) { return seed.seed == 0 && (first || !seed.initialiser); };
  if (seeds_.empty()) return;
  const uint64_t state = engine_->seeds.claim(std::ranges::count_if(seeds_, draws));
  std::vector<uint64_t> words;
  uint64_t drawn = 0;
  for (const TracedSeed& seed : seeds_) {
    words.push_back(draws(seed) ? SeedSequence::seedAfter(state, drawn++) : seed.seed);
    words.push_back(seed.seed == 0 ? 0 : round);
  }
  engine_->backend->write(address, words.data(), std::ssize(seeds_) * kSeedBytes);
}

Tensors Plan::run(const Tensors& inputs, uint64_t round, Cancel cancel, bool& started) {
  cancel.check();
  Stream stream(engine_, nullptr);
  std::vector<Storage*> written;
  for (const Slot& slot : slots_) {
    if (slot.storage && slot.written) written.push_back(slot.storage.get());
  }
  for (size_t i = 0; i < inputs_.size(); ++i) {
    if (usesInput(i) && slots_[inputs_[i]].written) written.push_back(inputs.at(i).storage.get());
  }
  const auto turn = takeTurn(written, cancel);
  const Loan instance(*this, cancel);

  Tensors bound(inputs_.size());
  for (size_t i = 0; i < inputs_.size(); ++i) {
    if (!usesInput(i)) continue;
    require(inputs.at(i).byteCount() == slots_[inputs_[i]].bytes, Status::Internal, "an input does not fit the plan");
    bound[i] = canBindDirectly(inputs[i]) ? inputs[i] : stream.clone(inputs[i]);
    instance->buffers[inputs_[i]].address = bound[i].operand().address();
  }
  Tensors results;
  results.reserve(results_.size());
  for (const Result& result : results_) {
    const size_t first = std::ranges::find(results_, result.slot, &Result::slot) - results_.begin();
    auto storage =
        first < results.size() ? results[first].storage : std::make_shared<Storage>(engine_, slots_[result.slot].bytes);
    instance->buffers[result.slot].address = storage->address;
    results.push_back({std::move(storage), result.dtype, result.layout});
  }

  const bool timed = engine_->profile.isOn();
  if (!timed && !instance->replay) instance->replay = engine_->backend->prepare(instance->kernels, engine_->pool);

  started = true;
  writeSeeds(instance->arena.address, round);
  for (Storage* storage : written) ++storage->version;
  if (timed) {
    for (size_t i = 0; i < steps_.size(); ++i) {
      cancel.check();
      engine_->launch(instance->kernels[i], steps_[i].label.c_str());
    }
  } else {
    instance->replay->run(cancel);
  }

  for (size_t i = 0; i < inputs_.size(); ++i) {
    if (usesInput(i) && slots_[inputs_[i]].written && bound[i].storage != inputs[i].storage)
      stream.copy(inputs[i], bound[i]);
  }
  return results;
}

}  // namespace scoria
