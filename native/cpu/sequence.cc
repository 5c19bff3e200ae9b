#include "cpu/sequence.h"

namespace scoria::cpu {

Sequence::Sequence(Backend& backend, const Machine& machine, std::span<const Kernel> kernels)
    : backend_(backend), machine_(machine), afterwards_(machine.pool.threads()) {
  for (const Kernel& kernel : kernels) {
    const QuantizedKernels* rounded = roundedKernelsFor(machine.simd, kernel);
    if (rounded != nullptr && !steps_.empty() && steps_.back().team && steps_.back().team->admit(kernel, *rounded)) {
      steps_.back().kernels = steps_.back().team->members();
      continue;
    }
    steps_.push_back({{&kernel, 1}});
    if (rounded != nullptr) steps_.back().team.emplace(kernel, *rounded);
  }
  const int64_t threads = machine.pool.threads();
  std::vector<Team::Weights> coming(threads);
  for (auto step = steps_.rbegin(); step != steps_.rend() && threads > 1; ++step) {
    if (!step->team) continue;
    step->coming = coming;
    for (int64_t thread = 0; thread < threads; ++thread)
      coming[thread] = step->team->firstWeights(thread, threads, machine.level2Bytes / 4);
  }
}

void Sequence::run(Cancel cancel) {
  for (size_t i = 0; i < steps_.size(); ++i) {
    cancel.check();
    // A model's weights push its kernels out of every cache between runs.
    if (i + 2 < steps_.size()) memoryOf(steps_[i + 2].kernels.data(), steps_[i + 2].kernels.size()).fetchAll();
    for (const Kernel& kernel : i + 1 < steps_.size() ? steps_[i + 1].kernels : std::span<const Kernel>()) {
      memoryOf(kernel.sweep.operands.data(), kernel.sweep.operands.size()).fetchAll();
      memoryOf(kernel.sweep.program.code.data(), kernel.sweep.program.code.size()).fetchAll();
    }
    const Step& step = steps_[i];
    std::ranges::transform(step.coming, afterwards_.begin(), &Team::Weights::locate);
    if (step.team && step.team->run(machine_, std::span(afterwards_).first(step.coming.size()))) {
      backend_.dispatches.fetch_add(std::ssize(step.kernels), std::memory_order_relaxed);
      continue;
    }
    for (const Kernel& kernel : step.kernels) backend_.launch(kernel, machine_.scratch);
  }
}

}  // namespace scoria::cpu
