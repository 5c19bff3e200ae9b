#include "kernel/program.h"

#include <algorithm>

namespace scoria {

int Program::append(const Instruction& instruction) {
  if (code.empty()) code.reserve(8);
  code.push_back(instruction);
  return static_cast<int>(code.size()) - 1;
}

void Program::simplify() {
  std::vector<bool> needed(code.size());
  if (result >= 0) needed[result] = true;
  for (size_t i = code.size(); i-- > 0;) {
    if (code[i].code == Code::Store) needed[i] = true;
    if (!needed[i]) continue;
    for (int a = 0; a < arityOf(code[i].code); ++a) needed[code[i].args[a]] = true;
  }

  std::vector<Instruction> kept;
  std::vector<int16_t> moved(code.size());
  for (size_t i = 0; i < code.size(); ++i) {
    if (!needed[i]) continue;
    Instruction instruction = code[i];
    for (int a = 0; a < arityOf(instruction.code); ++a) instruction.args[a] = moved[instruction.args[a]];
    const auto twin = std::find(kept.begin(), kept.end(), instruction);
    moved[i] = static_cast<int16_t>(twin - kept.begin());
    if (twin == kept.end()) kept.push_back(instruction);
  }
  if (result >= 0) result = moved[result];
  code = std::move(kept);
}

}  // namespace scoria
