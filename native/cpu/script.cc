#include "cpu/script.h"

#include "cpu/chains.h"
#include "cpu/kernels.h"

namespace scoria::cpu {
namespace {

using Level = Script::Level;
using Action = Script::Action;
using Step = Script::Step;

std::byte* placeOf(const Operand& operand) { return operand.buffer != nullptr ? dataOf(operand) : nullptr; }

class Translator {
 public:
  Translator(Script& script, const Program& program) : script_(script), program_(program) {
    script.steps.reserve(2 * program.code.size());
    values_.resize(program.code.size());
    for (const bool stores : {false, true}) {
      for (size_t i = 0; i < program.code.size(); ++i) {
        if ((program.code[i].code == Code::Store) == stores) values_[i] = translate(program.code[i]);
      }
    }
    if (program.result >= 0) script.result = raise(values_[program.result], Level::Full);
  }

 private:
  int16_t add(const Step& step) {
    script_.steps.push_back(step);
    return static_cast<int16_t>(script_.steps.size() - 1);
  }

  // The value, repeated as often as a step of that level reads it.
  int16_t raise(int16_t value, Level level) {
    const Step source = script_.steps[value];
    if (source.level >= level) return value;
    for (size_t i = value; i < script_.steps.size(); ++i) {
      const Step& step = script_.steps[i];
      if (step.action == Action::Spread && step.args[0] == value && step.level == level) return static_cast<int16_t>(i);
    }
    return add(
        {.action = Action::Spread, .level = level, .once = source.once, .args = {value, -1, -1}, .type = source.type});
  }

  Step begin(const Instruction& instruction) const {
    Step step{.level = Level::Uniform, .once = true, .type = computeType(instruction.type), .bits = instruction.bits};
    if (usesOperand(instruction.code)) {
      const Script::Port& port = script_.ports[instruction.slot];
      step.port = instruction.slot;
      step.level = port.colStride != 0 ? Level::Full : port.rowStride != 0 ? Level::PerRow : Level::Uniform;
      step.once = std::ranges::all_of(port.operand->layout.strides, [](int64_t stride) { return stride == 0; });
    }
    if (instruction.code == Code::Product || instruction.code == Code::Store) {
      step.level = Level::Full;
      step.once = false;
    }
    for (int a = 0; a < arityOf(instruction.code); ++a) {
      step.args[a] = values_[instruction.args[a]];
      step.level = std::max(step.level, script_.steps[step.args[a]].level);
      step.once &= script_.steps[step.args[a]].once;
    }
    return step;
  }

  bool isHalfPower(const Instruction& instruction) const {
    if (instruction.code != Code::Pow || computeType(instruction.type) != DType::F32) return false;
    const Instruction& exponent = program_.code[instruction.args[1]];
    const auto value = std::bit_cast<float>(static_cast<uint32_t>(exponent.bits));
    return exponent.code == Code::Scalar && (value == 0.5F || value == 1.5F || value == 2.5F);
  }

  // A clamp selects between the two sides of its own comparison, which one pass can do.
  int16_t translateBound(const Instruction& select) {
    if (select.code != Code::Select || select.type != DType::F32) return -1;
    const Instruction& test = program_.code[select.args[0]];
    // Outside plans, equal constants are not merged.
    const auto same = [&](int a, int b) { return program_.code[a] == program_.code[b]; };
    const int16_t bound = select.args[1], x = select.args[2];
    const bool larger = same(test.args[0], x) && same(test.args[1], bound);
    if (test.code != Code::Lt || !(larger || (same(test.args[0], bound) && same(test.args[1], x)))) return -1;
    Step step = begin({.code = Code::Max, .args = {x, bound}});
    step.primitive = script_.simd.bound(larger);
    step.link = larger ? Link::AtLeast : Link::AtMost;
    step.args = {raise(step.args[0], step.level), raise(step.args[1], step.level), -1};
    return add(step);
  }

  int16_t translate(const Instruction& instruction) {
    if (const int16_t bounded = translateBound(instruction); bounded >= 0) return bounded;
    Step step = begin(instruction);
    switch (instruction.code) {
      case Code::Load: step.action = Action::Load; break;
      case Code::Index: step.action = Action::Index; break;
      case Code::Scalar: step.action = Action::Scalar; break;
      case Code::Product:
        step.action = Action::Product;
        step.bits = instruction.slot;
        break;
      case Code::Store: step.action = Action::Store; break;
      case Code::Pick:
        step.action = Action::Pick;
        if (step.level == Level::Full && script_.steps[step.args[0]].level < Level::Full) {
          step.action = Action::PickRows;
          step.args = {raise(step.args[0], Level::PerRow), raise(step.args[1], Level::Full), -1};
          return add(step);
        }
        break;
      case Code::Cast:
        step.primitive = script_.simd.cast(program_.typeOf(instruction.args[0]), instruction.type);
        break;
      default: {
        const int typed = instruction.args[instruction.code == Code::Select ? 1 : 0];
        step.primitive = script_.simd.primitive(instruction.code, program_.typeOf(typed));
        step.link = linkFor(instruction.code);
        if (isHalfPower(instruction)) {
          step.primitive = script_.simd.halfPower;
          step.link = Link::HalfPower;
        }
      }
    }
    for (int16_t& arg : step.args) {
      if (arg >= 0) arg = raise(arg, step.level);
    }
    return add(step);
  }

  Script& script_;
  const Program& program_;
  std::vector<int16_t> values_;
};

// Steps that nothing reads become constants, which cost nothing for each tile.
void silenceUnused(Script& script) {
  std::vector<bool> used(script.steps.size());
  for (auto i = std::ssize(script.steps) - 1; i >= 0; --i) {
    Step& step = script.steps[i];
    if (!used[i] && i != script.result && step.action != Action::Store) {
      step = {.action = Action::Scalar, .level = Level::Uniform, .once = true};
    }
    for (const int16_t arg : step.args) {
      if (arg >= 0) used[arg] = true;
    }
  }
}

std::vector<int> lastUses(const Script& script) {
  const int count = static_cast<int>(script.steps.size());
  std::vector<int> last(count);
  for (int i = 0; i < count; ++i) {
    last[i] = i;
    for (const int16_t arg : script.steps[i].args) {
      if (arg < 0) continue;
      // A chain goes back over its narrow values for each part of the tile.
      const bool isNarrow = script.steps[arg].level != Level::Full;
      last[arg] = std::max<int>(i, isNarrow ? script.steps[i].chain : 0);
    }
  }
  if (script.result >= 0) last[script.result] = count;
  return last;
}

// Lets loads and stores skip their copies wherever no load could then see a new value.
void removeCopies(Script& script, const std::vector<int>& lastUse) {
  auto& steps = script.steps;
  const auto operandOf = [&](const Step& step) -> const Operand& { return *script.ports[step.port].operand; };
  for (Step& step : steps) {
    step.inPlace = step.action == Action::Load && operandOf(step).dtype == step.type && !step.once;
  }
  for (int at = 0; at < std::ssize(steps); ++at) {
    const Step& store = steps[at];
    if (store.action != Action::Store) continue;
    Step& producer = steps[store.args[0]];
    bool direct = operandOf(store).dtype == store.type && !producer.once && producer.action != Action::Product;
    for (int i = 0; i < at; ++i) {
      if (steps[i].action != Action::Load || operandOf(steps[i]).address() != operandOf(store).address()) continue;
      if (lastUse[i] > at) steps[i].inPlace = false;
      if (lastUse[i] > store.args[0] || producer.action != Action::Compute) direct = false;
    }
    if (direct) producer.sink = store.port;
  }
}

void assignRegisters(Script& script, const std::vector<int>& lastUse, int64_t elements) {
  std::vector<int> freeAfter;
  int64_t width = 4;
  int64_t hot = 0;
  for (int i = 0; i < std::ssize(script.steps); ++i) {
    Step& step = script.steps[i];
    if (step.action == Action::Store || step.action == Action::Product || lastUse[i] < 0) continue;
    width = std::max(width, sizeOf(step.type));
    const auto spare = step.once ? freeAfter.end() : std::ranges::find_if(freeAfter, [&](int use) { return use < i; });
    step.offset = static_cast<int32_t>(spare - freeAfter.begin());
    if (spare != freeAfter.end()) {
      *spare = lastUse[i];
    } else {
      freeAfter.push_back(step.once ? INT32_MAX : lastUse[i]);
      hot += static_cast<int64_t>(step.level == Level::Full);
    }
  }
  // Between separate steps, short tiles let arithmetic and the fetching of the next tile overlap.
  const bool separate = script.computeSteps > 0;
  const int64_t share = separate ? 16 << 10 : 24 << 10;
  const int64_t most = !separate ? 2048 : elements >= 1 << 20 ? 512 : 1024;
  const auto fitting = static_cast<int64_t>(std::bit_floor<uint64_t>(share / (width * std::max<int64_t>(hot, 1))));
  script.capacity = std::min(std::clamp<int64_t>(fitting, 256, most), roundUp(elements, 16));
  // The odd line keeps registers from sharing cache sets.
  const int64_t pitch = script.capacity * width + kCacheLine;
  for (Step& step : script.steps) step.offset = static_cast<int32_t>(step.offset * pitch);
  script.registerBytes = std::ssize(freeAfter) * pitch;
}

}  // namespace

Script::Script(const Simd& table, const Sweep& sweep, TileAxes axes) : simd(table) {
  ports.reserve(sweep.operands.size());
  for (const Operand& operand : sweep.operands) {
    const auto stride = [&](int axis) { return axis < 0 ? 0 : operand.layout.strides[axis]; };
    ports.push_back({&operand, placeOf(operand), sizeOf(operand.dtype), stride(axes.row), stride(axes.col),
                     simd.transfer(operand.dtype)});
  }
  const Translator translator(*this, sweep.program);
  // Chains repay their making only on more than a few tiles.
  const bool large = sweep.shape.product() >= 4096;
  if (large || sweep.program.code.size() > 4) silenceUnused(*this);
  const bool chains = large && formChains(*this);
  if (chains) silenceUnused(*this);
  std::vector<int> lastUse = lastUses(*this);
  removeCopies(*this, lastUse);
  if (chains) linkChains(*this, lastUse);
  computeSteps = std::ranges::count_if(steps, [](const Step& step) {
    return step.action == Action::Compute && step.level == Level::Full && !step.once;
  });
  assignRegisters(*this, lastUse, sweep.shape.product());
  everyTile.reserve(steps.size());
  for (size_t i = 0; i < steps.size(); ++i) {
    if (!steps[i].once && steps[i].action != Action::Skip) everyTile.push_back(static_cast<int16_t>(i));
  }
}

bool Script::rebind() {
  for (const Port& port : ports) {
    if (port.data == placeOf(*port.operand)) continue;
    for (const Port& other : ports) {
      if ((port.data == other.data) != (placeOf(*port.operand) == placeOf(*other.operand))) return false;
    }
  }
  for (Port& port : ports) port.data = placeOf(*port.operand);
  return true;
}

}  // namespace scoria::cpu
