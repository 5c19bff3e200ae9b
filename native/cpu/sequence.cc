#include "cpu/sequence.h"

namespace scoria::cpu {
namespace {

template <class T>
void fetch(std::span<const T> items) {
  const std::span bytes = std::as_bytes(items);
  for (size_t at = 0; at < bytes.size(); at += kCacheLine) __builtin_prefetch(&bytes[at], 0, 2);
}

}  // namespace

Sequence::Sequence(Backend& backend, const Machine& machine, std::span<const Kernel> kernels)
    : backend_(backend), machine_(machine) {
  for (const Kernel& kernel : kernels) {
    const QuantizedKernels* rounded = roundedKernelsFor(machine.simd, kernel);
    if (rounded != nullptr && !steps_.empty() && steps_.back().team && steps_.back().team->admit(kernel, *rounded)) {
      steps_.back().kernels = steps_.back().team->members();
      continue;
    }
    steps_.push_back({{&kernel, 1}});
    if (rounded != nullptr) steps_.back().team.emplace(kernel, *rounded);
  }
}

void Sequence::run(Cancel cancel) {
  for (size_t i = 0; i < steps_.size(); ++i) {
    cancel.check();
    // A model's weights push its kernels out of every cache between runs.
    if (i + 2 < steps_.size()) fetch(steps_[i + 2].kernels);
    for (const Kernel& kernel : i + 1 < steps_.size() ? steps_[i + 1].kernels : std::span<const Kernel>()) {
      fetch<Operand>(kernel.sweep.operands);
      fetch<Instruction>(kernel.sweep.program.code);
    }
    const Step& step = steps_[i];
    if (step.team && step.team->run(machine_)) {
      backend_.dispatches.fetch_add(std::ssize(step.kernels), std::memory_order_relaxed);
      continue;
    }
    for (const Kernel& kernel : step.kernels) backend_.launch(kernel, machine_.scratch);
  }
}

}  // namespace scoria::cpu
