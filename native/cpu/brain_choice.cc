// Chooses how a product in BF16 runs.
#include <optional>
#include <string_view>

#include "cpu/brain_product.h"
#include "kernel/rounding.h"

namespace scoria::cpu {
namespace {

const BrainLoops* brainLoopsFor([[maybe_unused]] const Simd& simd) {
#ifdef __x86_64__
  if (std::string_view(simd.name) != "avx512" || !__builtin_cpu_supports("avx512bf16")) return nullptr;
  if (usesTiles(simd)) return &avx512::brainLoops(true);
  if (prefersPairs()) return &avx512::brainLoops(false);
#endif
  return nullptr;
}

bool hasDenseLines(const Factor& factor) {
  const auto isDense = [](const Layout& axes) { return axes.rank() == 1 && axes.strides[0] == 1; };
  return isDense(factor.depth) || isDense(factor.outer);
}

// A product of so few terms is not worth packing.
bool isMinute(const Kernel& kernel, const Gemm& gemm) {
  const Dims& shape = kernel.sweep.shape;
  return gemm.grouping == Grouping::None && shape[1] * shape[2] <= 64 && gemm.a.depth.count() <= 32;
}

// Points the operand at a copy in BF16 of all the memory that it spans, so that any walk of it still holds.
void redirectToRounded(const Machine& machine, Operand& operand, std::optional<Lease>& copy) {
  const Range bytes = operand.byteSpan();
  if (operand.dtype == DType::BF16 || lengthOf(bytes) == 0) return;
  const int64_t first = bytes.begin / sizeOf(operand.dtype);
  const Dims shape{lengthOf(bytes) / sizeOf(operand.dtype)};
  copy.emplace(machine.scratch, shape[0] * sizeOf(DType::BF16));
  Kernel rounding{Pointwise{}, {shape}};
  Sweep& sweep = rounding.sweep;
  sweep.store({.buffer = &*copy, .dtype = DType::BF16, .layout = Layout::dense(shape)},
              sweep.load({.buffer = operand.buffer, .dtype = operand.dtype, .layout = Layout::dense(shape, first)}));
  run(machine, rounding, Pointwise{});
  operand.buffer = &*copy;
  operand.dtype = DType::BF16;
  operand.layout.offset -= first;
}

// As the other methods take it. They have rules of their own for quantised weights.
void runOnRoundedCopies(const Machine& machine, Kernel kernel) {
  Gemm& gemm = std::get<Gemm>(kernel.family);
  for (Instruction& instruction : kernel.sweep.program.code) {
    if (instruction.code == Code::Product) instruction.bits = 0;
  }
  std::optional<Lease> left, right;
  if (!gemm.right.isEncoded()) {
    redirectToRounded(machine, gemm.left, left);
    redirectToRounded(machine, gemm.right, right);
  }
  run(machine, kernel, gemm);
}

}  // namespace

bool runBrainProduct(const Machine& machine, const Kernel& kernel) {
  const Gemm& gemm = std::get<Gemm>(kernel.family);
  const bool rounds = roundsFactors(kernel);
  if (!rounds && (gemm.left.dtype != DType::BF16 || gemm.right.dtype != DType::BF16)) return false;
  if (gemm.right.format == Format::BF16) {
    Kernel plain = kernel;
    Operand& weights = std::get<Gemm>(plain.family).right;
    weights.format = Format::Dense;
    weights.dtype = DType::BF16;
    return runBrainProduct(machine, plain);
  }

  const BrainLoops* loops = brainLoopsFor(machine.simd);
  // A few rows go at the speed of memory, and packing the weights would only add to that.
  const bool thin = gemm.right.dtype == DType::BF16 && (kernel.sweep.shape[1] <= 4 || gemm.b.outer.count() <= 4);
  const bool takesIntegers = gemm.right.isEncoded() && gemm.b.depth.strides[0] == 1;
  if (loops != nullptr && !thin && !takesIntegers && !gemm.steady && !isMinute(kernel, gemm) && hasDenseLines(gemm.a) &&
      hasDenseLines(gemm.b)) {
    multiplyBrains(machine, kernel, *loops);
    return true;
  }
  if (rounds) runOnRoundedCopies(machine, kernel);
  return rounds;
}

}  // namespace scoria::cpu
