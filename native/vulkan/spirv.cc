#include "vulkan/spirv.h"

namespace scoria::vulkan {
namespace {

// For each id that a function defines, that function. Zero for the others.
Words findOwners(std::span<const uint32_t> module) {
  Words owners(module[kIdBoundWord]);
  std::vector<bool> isType(owners.size());
  uint32_t function = 0;
  forEachStatement(module, [&](uint32_t opcode, Statement words, size_t /*at*/) {
    if (opcode >= OpTypeVoid && opcode <= OpTypeFunction) isType[words[1]] = true;
    if (opcode == OpFunction) function = words[2];
    // Only a statement with a result starts with a type, and the result follows it.
    if (function != 0 && words.size() > 2 && isType[words[1]]) owners[words[2]] = function;
  });
  return owners;
}

std::vector<bool> findCalled(std::span<const uint32_t> module) {
  std::vector<Words> callees(module[kIdBoundWord]);
  Words pending;
  uint32_t function = 0;
  forEachStatement(module, [&](uint32_t opcode, Statement words, size_t /*at*/) {
    if (opcode == OpEntryPoint) pending.push_back(words[2]);
    if (opcode == OpFunction) function = words[2];
    if (opcode == OpFunctionCall) callees[function].push_back(words[3]);
    if (opcode == OpCooperativeMatrixPerElementOpNV) callees[function].push_back(words[4]);
  });
  std::vector<bool> called(callees.size());
  while (!pending.empty()) {
    function = pending.back();
    pending.pop_back();
    if (!called[function]) pending.insert(pending.end(), callees[function].begin(), callees[function].end());
    called[function] = true;
  }
  return called;
}

}  // namespace

Words prune(std::span<const uint32_t> module) {
  const Words owners = findOwners(module);
  const std::vector<bool> called = findCalled(module);
  Words kept(module.begin(), module.begin() + kHeaderWords);
  bool inUncalled = false;
  forEachStatement(module, [&](uint32_t opcode, Statement words, size_t /*at*/) {
    if (opcode == OpFunction) inUncalled = !called[words[2]];
    const bool decoratesUncalled = opcode == OpDecorate && owners[words[1]] != 0 && !called[owners[words[1]]];
    if (!inUncalled && !decoratesUncalled && opcode != OpName) kept.insert(kept.end(), words.begin(), words.end());
  });
  return kept;
}

}  // namespace scoria::vulkan
