#include "cpu/layer_form.h"

#include <numbers>

namespace scoria::cpu {
namespace {

constexpr int kNone = -1;

class Reader {
 public:
  explicit Reader(const Sweep& sweep) : sweep_(sweep), code_(sweep.program.code) {}

  // The operand of a load or a store, if it has dense rows of F32.
  const Operand* rowsOf(int value, Code code) const {
    if (!is(value, code)) return nullptr;
    const Operand& operand = sweep_.operands[code_[value].slot];
    return operand.dtype == DType::F32 && operand.layout.strides[2] == 1 ? &operand : nullptr;
  }

  // x, if the value is x * 0.5 * (1 + erf(x * sqrt(0.5))).
  int insideGelu(int value) const {
    for (int side = 0; side < 2 && is(value, Code::Mul); ++side) {
      const int x = beside(code_[value].args[side], Code::Mul, 0.5);
      const int erf = beside(code_[value].args[1 - side], Code::Add, 1);
      if (x != kNone && is(erf, Code::Erf) && beside(code_[erf].args[0], Code::Mul, std::numbers::sqrt2 / 2) == x)
        return x;
    }
    return kNone;
  }

  // Lists what is added to the product, in order. False if the value is anything else.
  bool readSum(int value, LayerForm& form, int room) const {
    if (is(value, Code::Product)) return code_[value].slot == 0;
    for (int side = 0; side < 2 && room > 0 && is(value, Code::Add); ++side) {
      const Operand* addend = rowsOf(code_[value].args[side], Code::Load);
      if (addend == nullptr || !readSum(code_[value].args[1 - side], form, room - 1)) continue;
      form.addends[form.addendCount++] = addend;
      return true;
    }
    return false;
  }

 private:
  bool is(int value, Code code) const {
    return value != kNone && code_[value].code == code && code_[value].type == DType::F32;
  }

  // The other argument of an operation on that constant.
  int beside(int value, Code code, double constant) const {
    for (int side = 0; side < 2 && is(value, code); ++side) {
      const int known = code_[value].args[side];
      if (is(known, Code::Scalar) && code_[known].bits == scalarBits(DType::F32, constant))
        return code_[value].args[1 - side];
    }
    return kNone;
  }

  const Sweep& sweep_;
  const std::vector<Instruction>& code_;
};

}  // namespace

std::optional<LayerForm> layerFormOf(const Sweep& sweep) {
  const std::vector<Instruction>& code = sweep.program.code;
  constexpr int64_t kShortestRow = 32;
  if (sweep.shape[2] < kShortestRow || std::ranges::count(code, Code::Store, &Instruction::code) != 1)
    return std::nullopt;
  const Reader reader(sweep);
  LayerForm form{.result = reader.rowsOf(static_cast<int>(code.size()) - 1, Code::Store)};
  if (form.result == nullptr) return std::nullopt;
  const int stored = code.back().args[0], inside = reader.insideGelu(stored);
  form.gelu = inside != kNone;
  return reader.readSum(form.gelu ? inside : stored, form, 2) ? std::optional(form) : std::nullopt;
}

}  // namespace scoria::cpu
