// Replays a plan.
#include "runtime/plan_run.h"

namespace scoria {
namespace {

bool canBindDirectly(const Tensor& input) {
  return input.layout.isDense() && !input.isEncoded() && input.operand().address() % 16 == 0;
}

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

Plan::Loan::Loan(Plan& plan, Cancel cancel) : plan_(plan) {
  std::unique_lock lock(plan.mutex_);
  // The pool is bounded only without host steps: in one, a run may be waiting for the very run that is kept out.
  while (plan.segments_.size() == 1 && plan.lent_ >= std::max(plan.engine_->threads, 2)) {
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

Plan::Run::Run(std::shared_ptr<Plan> plan, Tensors inputs, uint64_t round, Cancel cancel)
    : plan_(std::move(plan)),
      inputs_(std::move(inputs)),
      round_(round),
      timed_(plan_->engine_->profile.isOn()),
      turn_(writtenStorages(), cancel),
      instance_(*plan_, cancel),
      stream_(plan_->engine_, nullptr) {
  cancel.check();
  bindInputs();
  bindResults();
  if (!timed_ && instance_->replays.empty()) prepare();
}

std::vector<Storage*> Plan::Run::writtenStorages() const {
  std::vector<Storage*> written;
  for (const Slot& slot : plan_->slots_) {
    if (slot.storage && slot.written) written.push_back(slot.storage.get());
  }
  for (size_t i = 0; i < plan_->inputs_.size(); ++i) {
    if (writesInput(i)) written.push_back(inputs_.at(i).storage.get());
  }
  return written;
}

void Plan::Run::bindInputs() {
  bound_.resize(plan_->inputs_.size());
  for (size_t i = 0; i < bound_.size(); ++i) {
    if (!plan_->usesInput(i)) continue;
    const int slot = plan_->inputs_[i];
    require(inputs_.at(i).byteCount() == plan_->slots_[slot].bytes, Status::Internal, "an input does not fit the plan");
    bound_[i] = canBindDirectly(inputs_[i]) ? inputs_[i] : stream_.clone(inputs_[i]);
    instance_->buffers[slot].address = bound_[i].operand().address();
  }
}

void Plan::Run::bindResults() {
  const std::vector<Result>& wanted = plan_->results_;
  results_.reserve(wanted.size());
  for (const Result& result : wanted) {
    const size_t first = std::ranges::find(wanted, result.slot, &Result::slot) - wanted.begin();
    auto storage = first < results_.size()
                       ? results_[first].storage
                       : std::make_shared<Storage>(plan_->engine_, plan_->slots_[result.slot].bytes);
    instance_->buffers[result.slot].address = storage->address;
    results_.push_back({std::move(storage), result.dtype, result.layout});
  }
}

void Plan::Run::prepare() {
  Engine& engine = *plan_->engine_;
  std::vector<std::unique_ptr<Replay>> replays;
  for (const auto& [begin, end] : plan_->segments_) {
    const auto kernels = std::span(instance_->kernels).subspan(begin, end - begin);
    replays.push_back(kernels.empty() ? nullptr : engine.backend->prepare(kernels, engine.pool));
  }
  instance_->replays = std::move(replays);
}

void Plan::Run::runSegment(size_t index, Cancel cancel) {
  const auto [begin, end] = plan_->segments_.at(index);
  if (!timed_ && begin < end) return instance_->replays[index]->run(cancel);
  cancel.check();
  for (size_t i = begin; i < end; ++i) {
    plan_->engine_->launch(instance_->kernels[i], plan_->steps_[i].label.c_str());
    cancel.check();
  }
}

const HostMemory* Plan::Run::advance(Cancel cancel) {
  if (hostMemory_) {
    hostMemory_->commit();
    hostMemory_.reset();
  } else {
    plan_->writeSeeds(instance_->arena.address, round_);
    turn_.countWrites();
  }
  runSegment(nextSegment_, cancel);
  if (const size_t end = plan_->segments_[nextSegment_++].end; end < instance_->kernels.size())
    return &hostMemory_.emplace(*plan_->engine_, instance_->kernels[end].sweep.operands);

  for (size_t i = 0; i < bound_.size(); ++i) {
    if (writesInput(i) && bound_[i].storage != inputs_[i].storage) stream_.copy(inputs_[i], bound_[i]);
  }
  return nullptr;
}

}  // namespace scoria
