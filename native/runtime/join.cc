#include "runtime/join.h"

#include <numeric>
#include <utility>

namespace scoria {
namespace {

// Beyond these, registers leave the first-level cache and shaders spill.
constexpr size_t kMostInstructions = 128;
constexpr size_t kMostOperands = 32;

// Whether two views are separate parts of the same rows, and so share no element although their spans overlap.
bool interleave(Operand a, const Operand& b) {
  const int64_t gap = std::abs(std::exchange(a.layout.offset, b.layout.offset) - b.layout.offset);
  const Layout& layout = b.layout;
  if (b.picks() || !a.sameView(b) || layout.rank() == 0 || layout.strides.back() != 1) return false;
  int64_t pitch = 0;
  for (int axis = 0; axis + 1 < layout.rank(); ++axis) {
    if (layout.shape[axis] > 1) pitch = std::gcd(pitch, layout.strides[axis]);
  }
  return gap >= layout.shape.back() && gap + layout.shape.back() <= pitch;
}

}  // namespace

std::optional<Sweep> join(Sweep first, const Sweep& second) {
  for (const Instruction& instruction : second.program.code) {
    if (!usesOperand(instruction.code)) continue;
    const Operand& later = second.operands[instruction.slot];
    for (const Operand& earlier : first.operands) {
      if (!(earlier.writes() || later.writes()) || !earlier.overlaps(later) || interleave(earlier, later)) continue;
      if (!earlier.sameView(later) || instruction.code == Code::Pick) return std::nullopt;
    }
  }

  Program& program = first.program;
  const int firstLength = static_cast<int>(program.code.size());
  const auto firstOperands = static_cast<int16_t>(first.operands.size());
  first.operands.insert(first.operands.end(), second.operands.begin(), second.operands.end());
  const auto storeTo = [&](int slot) {
    for (int i = 0; i < firstLength; ++i) {
      if (program.code[i].code == Code::Store && first.operands[program.code[i].slot].sameView(first.operands[slot]))
        return i;
    }
    return -1;
  };

  std::vector<int> moved;
  std::vector<int> overwritten;
  for (Instruction instruction : second.program.code) {
    if (usesOperand(instruction.code)) instruction.slot = static_cast<int16_t>(instruction.slot + firstOperands);
    for (int a = 0; a < arityOf(instruction.code); ++a)
      instruction.args[a] = static_cast<int16_t>(moved[instruction.args[a]]);
    const bool stores = instruction.code == Code::Store;
    const int store = stores || instruction.code == Code::Load ? storeTo(instruction.slot) : -1;
    if (store >= 0 && stores) overwritten.push_back(store);
    // A forwarded value is rounded as the trip through memory would have rounded it.
    if (store >= 0 && instruction.code == Code::Load)
      moved.push_back(cast({&program, program.code[store].args[0]}, instruction.type).id);
    else moved.push_back(program.append(instruction));
  }
  for (const int store : overwritten) program.code[store] = {};
  if (second.program.result >= 0) program.result = moved[second.program.result];
  first.simplify();
  if (program.code.size() > kMostInstructions || first.operands.size() > kMostOperands) return std::nullopt;
  return first;
}

std::optional<Sweep> inHalves(const Sweep& epilogue) {
  if (epilogue.shape[2] % 2 != 0) return std::nullopt;
  const auto halfOf = [&](int16_t which) {
    Sweep half = epilogue;
    const int64_t width = half.shape[2] /= 2;
    for (Operand& operand : half.operands) operand.layout = operand.layout.narrowed(2, which * width, width);
    for (Instruction& instruction : half.program.code) {
      if (instruction.code == Code::Product) instruction.slot = which;
    }
    return half;
  };
  return join(halfOf(0), halfOf(1));
}

}  // namespace scoria
