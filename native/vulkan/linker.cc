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

// A function that stands for a program. Positions count words.
struct Placeholder {
  uint32_t product = 0;  // its parameter
  size_t bodyBegin = 0;  // after its label
  size_t bodyEnd = 0;
};

// What the linker needs from a module.
struct Outline {
  std::map<std::string_view, uint32_t> functions;
  uint32_t entryPoint = 0;
  uint32_t wordType = 0;
  uint32_t valueType = 0;
  size_t executionModes = 0;
  size_t firstFunction = 0;
  std::vector<Placeholder> placeholders;  // program, program1 and so on, which stand in that order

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
      const size_t next = outline.placeholders.size();
      inPlaceholder = words[2] == outline.find(next == 0 ? "program" : text("program", next));
      if (inPlaceholder) outline.placeholders.emplace_back();
    } else if (inPlaceholder && opcode == OpFunctionParameter) {
      outline.valueType = words[1];
      outline.placeholders.back().product = words[2];
    } else if (inPlaceholder && opcode == OpLabel) {
      outline.placeholders.back().bodyBegin = at + words.size();
    } else if (inPlaceholder && opcode == OpFunctionEnd) {
      outline.placeholders.back().bodyEnd = at;
    }
  });
  return outline;
}

class ProgramWriter {
 public:
  ProgramWriter(Words& module, const Outline& outline) : module_(module), outline_(outline) {}

  // Later positions go first, so that earlier ones stay true.
  void write(const PipelineKey& key) {
    const int programs = key.calls.empty() ? 0 : key.calls.back().program + 1;
    require(programs <= std::ssize(outline_.placeholders), Status::Internal, "a shader lacks a function for a program");
    for (int program = programs - 1; program >= 0; --program) {
      const Placeholder& place = outline_.placeholders[program];
      const auto calls = std::ranges::equal_range(key.calls, program, {}, &Call::program);
      const Words body = bodyOf(calls, program == 0 ? key.result : -1, place.product);
      const auto rest = module_.erase(module_.begin() + place.bodyBegin, module_.begin() + place.bodyEnd);
      module_.insert(rest, body.begin(), body.end());
    }
    module_.insert(module_.begin() + outline_.firstFunction, declarations_.begin(), declarations_.end());
  }

 private:
  uint32_t newId() { return module_[kIdBoundWord]++; }

  uint32_t constant(uint32_t value) {
    const auto [entry, isNew] = constants_.try_emplace(value, module_[kIdBoundWord]);
    if (isNew) emit(declarations_, OpConstant, {outline_.wordType, newId(), value});
    return entry->second;
  }

  Words bodyOf(std::span<const Call> calls, int result, uint32_t product) {
    Words body;
    Words values(calls.size());
    // Stores go last, since every load must see memory as it was before them.
    for (const bool stores : {false, true}) {
      for (size_t i = 0; i < calls.size(); ++i) {
        const Call& call = calls[i];
        if ((call.code == Code::Store) != stores) continue;
        const uint32_t function = outline_.find(text("op", nameOf(call.code), call.packed ? "Packed" : ""));
        require(function != 0, Status::Internal, "a shader lacks the function op", nameOf(call.code));
        const auto argument = [&](int a) { return a < arityOf(call.code) ? values[call.args[a]] : product; };
        values[i] = newId();
        emit(body, OpFunctionCall,
             {outline_.valueType, values[i], function, constant(static_cast<uint32_t>(call.type)), constant(call.aux),
              argument(0), argument(1), argument(2)});
      }
    }
    emit(body, OpReturnValue, {result >= 0 ? values[result] : product});
    return body;
  }

  Words& module_;
  const Outline& outline_;
  Words declarations_;
  std::map<uint32_t, uint32_t> constants_;
};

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

// glslang leaves fma out when it marks what is `precise`, and a driver may split or reorder one that is not marked.
void markFmasPrecise(Words& module) {
  constexpr uint32_t kFma = 50;  // in GLSL.std.450
  constexpr uint32_t kNoContraction = 42;
  Words marks;
  size_t decorations = 0;
  forEachStatement(module, [&](uint32_t opcode, Statement words, size_t at) {
    if (opcode == OpDecorate) decorations = at;
    if (opcode == OpExtInst && words[4] == kFma) emit(marks, OpDecorate, {words[2], kNoContraction});
  });
  module.insert(module.begin() + decorations, marks.begin(), marks.end());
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
  const Words original = spirvOf(key.shader);
  const Outline outline = survey(original);
  Words module(original.begin(), original.end());
  if (runsProgram(key.shader)) ProgramWriter(module, outline).write(key);
  writeFloatRules(module, outline, controls);
  if (fixesSums(key.shader)) markFmasPrecise(module);
  if (!key.unrolls) keepLoops(module);
  return prune(module);
}

}  // namespace scoria::vulkan
