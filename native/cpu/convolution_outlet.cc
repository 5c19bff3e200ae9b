// Recognises the usual epilogue of a convolution: a scale, a bias, a residual, and a ReLU or bounds, each optional.
#include <bit>
#include <cmath>

#include "cpu/convolution.h"

namespace scoria::cpu {
namespace {

// Takes a program apart from its last value back to the product.
class Peeler {
 public:
  explicit Peeler(const Sweep& sweep) : sweep_(sweep), code_(sweep.program.code), at_(code_.back().args[0]) {}

  bool rectifier() {
    const Instruction& choice = code_[at_];
    if (choice.code != Code::Select) return false;
    const Instruction& test = code_[choice.args[0]];
    if (test.code != Code::Le || test.args[0] != choice.args[2] || !isZero(test.args[1]) || !isZero(choice.args[1]))
      return false;
    at_ = choice.args[2];
    return true;
  }

  // The constant of a Max or a Min. An outlet's comparison would not order the zeros about the `excepted` one.
  std::optional<float> bound(Code code, float excepted) {
    const Instruction& choice = code_[at_];
    if (choice.code != code || code_[choice.args[1]].code != Code::Scalar) return std::nullopt;
    const auto bits = static_cast<uint32_t>(code_[choice.args[1]].bits);
    if (bits == std::bit_cast<uint32_t>(excepted) || std::isnan(std::bit_cast<float>(bits))) return std::nullopt;
    at_ = choice.args[0];
    return std::bit_cast<float>(bits);
  }

  // An operand that is added or multiplied in, and is either the same in every row or not.
  const Operand* operand(Code code, bool sameRows) {
    const Instruction& joint = code_[at_];
    for (int side = 0; side < 2 && joint.code == code; ++side) {
      const Instruction& term = code_[joint.args[side]];
      if (term.code != Code::Load || (sweep_.operands[term.slot].layout.strides[1] == 0) != sameRows) continue;
      at_ = joint.args[1 - side];
      return &sweep_.operands[term.slot];
    }
    return nullptr;
  }

  bool isAtProduct() const { return code_[at_].code == Code::Product; }

 private:
  bool isZero(int value) const { return code_[value].code == Code::Scalar && code_[value].bits == 0; }

  const Sweep& sweep_;
  const std::vector<Instruction>& code_;
  int at_;
};

}  // namespace

std::optional<Outlet> outletOf(const Sweep& sweep) {
  const Instruction& last = sweep.program.code.back();
  if (last.code != Code::Store) return std::nullopt;
  const Operand& target = sweep.operands[last.slot];
  // A result that is also read could not be computed a second time.
  const bool plain = std::ranges::all_of(sweep.operands, [&](const Operand& operand) {
    return operand.dtype == DType::F32 && operand.layout.strides[2] == 1 &&
           (&operand == &target ? !operand.reads() : !operand.writes() && !operand.overlaps(target));
  });
  if (!plain) return std::nullopt;

  Peeler program(sweep);
  Outlet outlet{dataOf<float>(target), target.layout.strides[1]};
  outlet.ceiling = program.bound(Code::Min, 0.0F).value_or(outlet.ceiling);
  outlet.floor = program.rectifier() ? 0.0F : program.bound(Code::Max, -0.0F).value_or(outlet.floor);
  if (const Operand* residual = program.operand(Code::Add, false)) {
    outlet.residual = dataOf<float>(*residual);
    outlet.residualStride = residual->layout.strides[1];
  }
  if (const Operand* bias = program.operand(Code::Add, true)) outlet.bias = dataOf<float>(*bias);
  if (const Operand* scale = program.operand(Code::Mul, true)) outlet.scale = dataOf<float>(*scale);
  return program.isAtProduct() ? std::optional(outlet) : std::nullopt;
}

}  // namespace scoria::cpu
