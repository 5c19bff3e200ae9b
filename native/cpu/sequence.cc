#include "cpu/sequence.h"

#include <utility>

namespace scoria::cpu {
namespace {

class Counted {
 public:
  explicit Counted(std::atomic<int>& count) : count_(count) { ++count_; }
  Counted(const Counted&) = delete;
  Counted& operator=(const Counted&) = delete;
  ~Counted() { --count_; }

 private:
  std::atomic<int>& count_;
};

}  // namespace

Sequence::Sequence(Backend& backend, const Machine& machine, std::span<const Kernel> kernels, std::atomic<int>& running)
    : backend_(backend),
      running_(running),
      shared_(machine),
      lone_{machine.simd, lonePool_, machine.scratch, machine.level2Bytes},
      afterwards_(machine.pool.threads()) {
  for (const Kernel& kernel : kernels) {
    const QuantizedKernels* rounded = roundedKernelsFor(machine.simd, kernel);
    if (rounded != nullptr && !steps_.empty() && steps_.back().team && steps_.back().team->admit(kernel, *rounded)) {
      steps_.back().kernels = steps_.back().team->members();
      continue;
    }
    steps_.push_back({{&kernel, 1}});
    if (rounded != nullptr) steps_.back().team.emplace(kernel, *rounded);
    else if (kernel.is<Pointwise>()) steps_.back().sweep.emplace(kernel.sweep);
  }
  const int64_t threads = machine.pool.threads();
  std::vector<Team::Weights> coming(threads);
  Team::Weights following;
  for (auto step = steps_.rbegin(); step != steps_.rend(); ++step) {
    if (!step->team) continue;
    step->following = std::exchange(following, step->team->leadingWeights(machine.level2Bytes / 8));
    if (threads == 1) continue;
    step->coming = coming;
    for (int64_t thread = 0; thread < threads; ++thread)
      coming[thread] = step->team->firstWeights(thread, threads, machine.level2Bytes / 4);
  }
}

void Sequence::run(Cancel cancel) {
  const Counted counted(running_);
  for (size_t i = 0; i < steps_.size(); ++i) {
    cancel.check();
    // A model's weights push its kernels out of every cache between runs.
    if (i + 2 < steps_.size()) memoryOf(steps_[i + 2].kernels.data(), steps_[i + 2].kernels.size()).fetchAll();
    for (const Kernel& kernel : i + 1 < steps_.size() ? steps_[i + 1].kernels : std::span<const Kernel>()) {
      memoryOf(kernel.sweep.operands.data(), kernel.sweep.operands.size()).fetchAll();
      memoryOf(kernel.sweep.program.code.data(), kernel.sweep.program.code.size()).fetchAll();
    }
    Step& step = steps_[i];
    std::ranges::transform(step.coming, afterwards_.begin(), &Team::Weights::locate);
    backend_.dispatches.fetch_add(std::ssize(step.kernels), std::memory_order_relaxed);
    // With a sequence for each thread no help will come, and cutting the work up for it would only cost time.
    const bool crowded = running_.load(std::memory_order_relaxed) >= std::max(shared_.pool.threads(), 2);
    const Machine& machine = crowded ? lone_ : shared_;
    if (step.sweep) {
      step.sweep->run(machine);
      continue;
    }
    if (step.team && step.team->run(machine, std::span(afterwards_).first(step.coming.size()), step.following.locate()))
      continue;
    for (const Kernel& kernel : step.kernels)
      std::visit([&](const auto& family) { cpu::run(machine, kernel, family); }, kernel.family);
  }
}

}  // namespace scoria::cpu
