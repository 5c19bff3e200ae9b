// Recognises zero points and scales at the start of an integer product's epilogue.
#include "cpu/byte_product.h"
#include "cpu/simd/byte_strip.h"

namespace scoria::cpu {
namespace {

// Follows the product forward, as long as only one instruction uses each value.
class Follower {
 public:
  explicit Follower(const Sweep& sweep)
      : sweep_(sweep),
        code_(sweep.program.code),
        at_(static_cast<int>(std::ranges::find(code_, Code::Product, &Instruction::code) - code_.begin())) {}

  int at() const { return at_; }

  bool term(ByteForm& form) {
    const int next = soleUser(at_, Code::Sub, DType::I32);
    if (next < 0 || code_[next].args[0] != at_) return false;
    const Instruction& product = code_[code_[next].args[1]];
    for (int side = 0; side < 2 && product.code == Code::Mul; ++side) {
      const Operand* ofRows = perRow(product.args[side], DType::I32);
      const Operand* ofCols = perCol(product.args[1 - side], DType::I32);
      if (ofRows == nullptr || ofCols == nullptr) continue;
      form.terms.push_back({ofRows, ofCols});
      at_ = next;
      return true;
    }
    return false;
  }

  void scales(ByteForm& form) {
    const bool real = at_ < std::ssize(code_) && code_[at_].type == DType::F32;
    const int floats = real ? at_ : soleUser(at_, Code::Cast, DType::F32);
    if (floats < 0) return;
    form.scales = true;
    at_ = floats;
    const int next = soleUser(floats, Code::Mul, DType::F32);
    if (next < 0) return;
    const int scale = code_[next].args[code_[next].args[0] == floats ? 1 : 0];
    const Instruction& both = code_[scale];
    ByteForm scaled = form;
    if (both.code == Code::Mul ? addScale(both.args[0], scaled) && addScale(both.args[1], scaled)
                               : addScale(scale, scaled)) {
      form = scaled;
      at_ = next;
    }
  }

 private:
  bool addScale(int value, ByteForm& form) const {
    if (const Operand* ofRows = perRow(value, DType::F32)) {
      form.rowScales.push_back(ofRows);
      return true;
    }
    return form.colScales == nullptr && (form.colScales = perCol(value, DType::F32)) != nullptr;
  }

  int soleUser(int value, Code code, DType type) const {
    int user = -1, uses = 0;
    for (int i = value + 1; i < std::ssize(code_); ++i) {
      for (int a = 0; a < arityOf(code_[i].code); ++a) {
        if (code_[i].args[a] != value) continue;
        user = i;
        ++uses;
      }
    }
    return uses == 1 && code_[user].code == code && code_[user].type == type ? user : -1;
  }

  const Operand* loaded(int value, DType type) const {
    return code_[value].code == Code::Load && code_[value].type == type ? &sweep_.operands[code_[value].slot] : nullptr;
  }
  const Operand* perRow(int value, DType type) const {
    const Operand* operand = loaded(value, type);
    return operand != nullptr && operand->layout.strides[2] == 0 ? operand : nullptr;
  }
  const Operand* perCol(int value, DType type) const {
    const Operand* operand = loaded(value, type);
    const bool fits = operand != nullptr && operand->layout.strides[2] == 1 &&
                      (operand->layout.strides[1] == 0 || sweep_.shape[1] == 1);
    return fits ? operand : nullptr;
  }

  const Sweep& sweep_;
  const std::vector<Instruction>& code_;
  int at_;
};

}  // namespace

ByteForm byteFormOf(const Sweep& epilogue) {
  ByteForm form;
  Follower follower(epilogue);
  while (std::ssize(form.terms) < kMostByteTerms && follower.term(form)) {
  }
  follower.scales(form);
  form.rest = epilogue;
  // The product may have gone, if the plan needs nothing that depends on it.
  if (follower.at() < std::ssize(epilogue.program.code))
    form.rest.program.code[follower.at()] = {.code = Code::Product, .type = form.scales ? DType::F32 : DType::I32};
  form.rest.simplify();
  return form;
}

}  // namespace scoria::cpu
