// The little of SPIR-V that linking needs. The numbers are from its specification.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

namespace scoria::vulkan {

using Words = std::vector<uint32_t>;
using Statement = std::span<const uint32_t>;

enum Opcode : uint16_t {
  OpName = 5,
  OpExtInst = 12,
  OpEntryPoint = 15,
  OpExecutionMode = 16,
  OpCapability = 17,
  OpTypeVoid = 19,
  OpTypeInt = 21,
  OpTypeFunction = 33,
  OpConstant = 43,
  OpFunction = 54,
  OpFunctionParameter = 55,
  OpFunctionEnd = 56,
  OpFunctionCall = 57,
  OpDecorate = 71,
  OpLoopMerge = 246,
  OpLabel = 248,
  OpReturnValue = 254,
  OpExecutionModeId = 331,
  OpCooperativeMatrixPerElementOpNV = 5369,
};

inline constexpr size_t kHeaderWords = 5;
inline constexpr size_t kIdBoundWord = 3;

// Calls visit(opcode, statement, position of its first word).
template <class Visit>
void forEachStatement(std::span<const uint32_t> module, Visit&& visit) {
  for (size_t at = kHeaderWords; at < module.size(); at += module[at] >> 16) {
    visit(module[at] & 0xffff, module.subspan(at, module[at] >> 16), at);
  }
}

// Drops names, and functions that are never called. They are most of a module, and drivers and layers read it all.
Words prune(std::span<const uint32_t> module);

}  // namespace scoria::vulkan
