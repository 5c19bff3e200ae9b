// Recognises the usual epilogue of a convolution: a bias, a residual and a ReLU, each optional.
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

  // An operand that is added, and is either the same in every row or not.
  const Operand* addend(bool sameRows) {
    const Instruction& sum = code_[at_];
    for (int side = 0; side < 2 && sum.code == Code::Add; ++side) {
      const Instruction& term = code_[sum.args[side]];
      if (term.code != Code::Load || (sweep_.operands[term.slot].layout.strides[1] == 0) != sameRows) continue;
      at_ = sum.args[1 - side];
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
  outlet.rectifies = program.rectifier();
  if (const Operand* residual = program.addend(false)) {
    outlet.residual = dataOf<float>(*residual);
    outlet.residualStride = residual->layout.strides[1];
  }
  if (const Operand* bias = program.addend(true)) outlet.bias = dataOf<float>(*bias);
  return program.isAtProduct() ? std::optional(outlet) : std::nullopt;
}

}  // namespace scoria::cpu
