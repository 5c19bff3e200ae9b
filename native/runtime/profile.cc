#include "runtime/profile.h"

#include <utility>

namespace scoria {

std::string describe(const Kernel& kernel, const std::string& label) {
  Dims sizes = kernel.sweep.shape;
  if (const auto* gemm = std::get_if<Gemm>(&kernel.family)) {
    sizes.push(gemm->a.depth.count());
  } else if (const auto* philox = std::get_if<Philox>(&kernel.family)) {
    sizes = philox->result.layout.shape;
  } else if (const auto* decode = std::get_if<Decode>(&kernel.family)) {
    sizes = decode->result.layout.shape;
  } else if (kernel.sweep.program.code.empty()) {
    forEachNamedOperand(kernel, [&, first = true](const Operand& operand) mutable {
      if (std::exchange(first, false)) sizes = operand.layout.shape;
    });
  }
  return text(kernel.familyName(), "\t", sizes, "\t", label);
}

void Profile::start() {
  const std::lock_guard guard(mutex_);
  require(!on_, Status::Argument, "a profile is already being recorded");
  start_ = Clock::now();
  on_ = true;
}

std::string Profile::stop() {
  const std::lock_guard guard(mutex_);
  on_ = false;
  return std::exchange(lines_, {});
}

void Profile::add(Clock::time_point launched, int64_t nanoseconds, const std::string& description) {
  const std::lock_guard guard(mutex_);
  if (on_)
    lines_ += text(std::chrono::nanoseconds(launched - start_).count(), "\t", nanoseconds, "\t", description, "\n");
}

}  // namespace scoria
