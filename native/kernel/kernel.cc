#include "kernel/kernel.h"

namespace scoria {

double identityOf(Combiner combiner) {
  constexpr double kInfinity = std::numeric_limits<double>::infinity();
  constexpr std::array identities{0.0, 1.0, -kInfinity, kInfinity, 0.0};
  return identities[static_cast<size_t>(combiner)];
}

Code codeOf(Combiner combiner) {
  constexpr std::array codes{Code::Add, Code::Mul, Code::Max, Code::Min};
  return codes.at(static_cast<size_t>(combiner));
}

Factor Factor::of(const Layout& layout, int batchEnd, int outerEnd) {
  const auto part = [&](int first, int last) {
    return Layout{layout.shape.slice(first, last), layout.strides.slice(first, last)}.collapsed();
  };
  return {part(0, batchEnd), part(batchEnd, outerEnd), part(outerEnd, layout.rank())};
}

Kernel foldParts(Combiner combiner, const Operand& parts, const Operand& result) {
  Kernel kernel{Reduce{combiner, 1}, {result}, {parts.layout.shape}};
  kernel.sweep.program.result = kernel.sweep.load(parts).id;
  kernel.sweep.permute({1, 0});
  return kernel;
}

}  // namespace scoria
