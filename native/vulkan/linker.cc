#include "vulkan/linker.h"

#include <map>
#include <string_view>

#include "vulkan/spirv.h"

namespace scoria::vulkan {
namespace {

// Numbers from the SPIR-V specification.
struct FloatRule {
  uint32_t capability;
  uint32_t mode;
};
constexpr FloatRule kSignedZeroInfNanPreserve{4466, 4461};
constexpr FloatRule kRoundingModeRte{4467, 4462};

void emit(Words& words, Opcode opcode, std::initializer_list<uint32_t> operands) {
  words.push_back(static_cast<uint32_t>(operands.size() + 1) << 16 | opcode);
  words.insert(words.end(), operands);
}

// What the linker needs from a module. Positions count words.
struct Outline {
  std::map<std::string_view, uint32_t> functions;
  uint32_t entryPoint = 0;
  uint32_t wordType = 0;
  uint32_t valueType = 0;
  uint32_t product = 0;  // the placeholder's parameter
  size_t executionModes = 0;
  size_t firstFunction = 0;
  size_t bodyBegin = 0;  // of the placeholder, after its label
  size_t bodyEnd = 0;

  uint32_t find(std::string_view name) const {
    const auto found = functions.find(name);
    return found == functions.end() ? 0 : found->second;
  }
};

Outline survey(std::span<const uint32_t> module) {
  Outline outline;
  bool inPlaceholder = false;
  forEachStatement(module, [&](uint32_t opcode, Statement words, size_t at) {
    if (opcode == OpName) {
      // glslang appends the parameter types to a function's name.
      const std::string_view name(reinterpret_cast<const char*>(&words[2]));
      if (const size_t end = name.find('('); end != name.npos) outline.functions[name.substr(0, end)] = words[1];
    } else if (opcode == OpExecutionMode || opcode == OpExecutionModeId) {
      outline.entryPoint = words[1];
      outline.executionModes = at;
    } else if (opcode == OpTypeInt && words[2] == 32 && words[3] == 0) {
      outline.wordType = words[1];
    } else if (opcode == OpFunction) {
      if (outline.firstFunction == 0) outline.firstFunction = at;
      inPlaceholder = words[2] == outline.find("program");
    } else if (inPlaceholder && opcode == OpFunctionParameter) {
      outline.valueType = words[1];
      outline.product = words[2];
    } else if (inPlaceholder && opcode == OpLabel) {
      outline.bodyBegin = at + words.size();
    } else if (inPlaceholder && opcode == OpFunctionEnd) {
      outline.bodyEnd = at;
    }
  });
  return outline;
}

void writeProgram(Words& module, const Outline& outline, const PipelineKey& key) {
  require(outline.bodyEnd != 0, Status::Internal, "a shader lacks the function program");
  uint32_t nextId = module[kIdBoundWord];
  Words declarations;
  std::map<uint32_t, uint32_t> constants;
  const auto constant = [&](uint32_t value) {
    const auto [entry, isNew] = constants.try_emplace(value, nextId);
    if (isNew) emit(declarations, OpConstant, {outline.wordType, nextId++, value});
    return entry->second;
  };

  Words body;
  Words values(key.calls.size());
  // Stores go last, since every load must see memory as it was before them.
  for (const bool stores : {false, true}) {
    for (size_t i = 0; i < key.calls.size(); ++i) {
      const Call& call = key.calls[i];
      if ((call.code == Code::Store) != stores) continue;
      const uint32_t function = outline.find(text("op", nameOf(call.code), call.packed ? "Packed" : ""));
      require(function != 0, Status::Internal, "a shader lacks the function op", nameOf(call.code));
      const auto argument = [&](int a) { return a < arityOf(call.code) ? values[call.args[a]] : outline.product; };
      values[i] = nextId++;
      emit(body, OpFunctionCall,
           {outline.valueType, values[i], function, constant(static_cast<uint32_t>(call.type)), constant(call.aux),
            argument(0), argument(1), argument(2)});
    }
  }
  emit(body, OpReturnValue, {key.result >= 0 ? values[key.result] : outline.product});

  // Later positions first, so that earlier ones stay true.
  const auto rest = module.erase(module.begin() + outline.bodyBegin, module.begin() + outline.bodyEnd);
  module.insert(rest, body.begin(), body.end());
  module.insert(module.begin() + outline.firstFunction, declarations.begin(), declarations.end());
  module[kIdBoundWord] = nextId;
}

void writeFloatRules(Words& module, const Outline& outline, const FloatControls& controls) {
  Words capabilities;
  Words modes;
  const auto ask = [&](const FloatRule& rule) {
    emit(capabilities, OpCapability, {rule.capability});
    emit(modes, OpExecutionMode, {outline.entryPoint, rule.mode, 32});
  };
  if (controls.keepsSpecialValues) ask(kSignedZeroInfNanPreserve);
  if (controls.roundsToEven) ask(kRoundingModeRte);
  module.insert(module.begin() + outline.executionModes, modes.begin(), modes.end());
  module.insert(module.begin() + kHeaderWords, capabilities.begin(), capabilities.end());
}

void keepLoops(Words& module) {
  constexpr uint32_t kUnroll = 1;
  constexpr uint32_t kDontUnroll = 2;
  forEachStatement(module, [&](uint32_t opcode, Statement words, size_t at) {
    if (opcode == OpLoopMerge && words[3] == kUnroll) module[at + 3] = kDontUnroll;
  });
}

}  // namespace

std::vector<uint32_t> link(const PipelineKey& key, const FloatControls& controls) {
  const std::span<const uint32_t> original = spirvOf(key.shader);
  const Outline outline = survey(original);
  Words module(original.begin(), original.end());
  if (runsProgram(key.shader)) writeProgram(module, outline, key);
  writeFloatRules(module, outline, controls);
  if (!key.unrolls) keepLoops(module);
  return prune(module);
}

}  // namespace scoria::vulkan
