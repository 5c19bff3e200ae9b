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

bool Gemm::walksBlocks() const {
  if (b.depth.rank() != 1 || b.outer.rank() != 1 || grouping == Grouping::Depth) return false;
  const auto isWhole = [&](int64_t elements) { return elements >= 0 && elements % blockOf(right.format).length == 0; };
  const auto stepsWhole = [&](const Layout& axes) {
    return axes.count() == 1 || std::ranges::all_of(axes.strides, isWhole);
  };
  const auto runsOver = [&](const Layout& dense, const Layout& lines) {
    return dense.count() > 0 && dense.strides[0] == 1 && isWhole(dense.count()) && stepsWhole(lines);
  };
  return isWhole(right.layout.offset) && stepsWhole(b.batch) &&
         (runsOver(b.depth, b.outer) || runsOver(b.outer, b.depth));
}

Kernel foldParts(Combiner combiner, const Operand& parts, const Operand& result) {
  Kernel kernel{Reduce{combiner, 1, result}, {parts.layout.shape}};
  kernel.sweep.program.result = kernel.sweep.load(parts).id;
  kernel.sweep.permute({1, 0});
  return kernel;
}

}  // namespace scoria
