#include "runtime/fuse.h"

#include "runtime/remap.h"

namespace scoria {
namespace {

// Beyond these, registers leave the first-level cache and shaders spill.
constexpr size_t kMostInstructions = 128;
constexpr size_t kMostOperands = 32;

int countOf(const Program& program, bool (*matches)(Code)) {
  return static_cast<int>(std::ranges::count_if(program.code, matches, &Instruction::code));
}

bool isStore(Code code) { return code == Code::Store; }
bool isFree(Code code) { return code == Code::Load || code == Code::Scalar || code == Code::Cast || isStore(code); }
bool isCostly(Code code) {
  return (code >= Code::Exp && code <= Code::Cos) || (code >= Code::Rem && code <= Code::Atan2);
}
// A fill, a copy or a conversion.
bool onlyMoves(const Program& program) { return countOf(program, isFree) == std::ssize(program.code); }

// One sweep that does the first and then the second, both over one shape. Fails if they meet in memory at different
// positions.
std::optional<Sweep> join(Sweep first, const Sweep& second) {
  for (const Instruction& instruction : second.program.code) {
    if (!usesOperand(instruction.code)) continue;
    const Operand& later = second.operands[instruction.slot];
    for (const Operand& earlier : first.operands) {
      if (!(earlier.writes() || later.writes()) || !earlier.overlaps(later)) continue;
      if (!earlier.sameView(later) || instruction.code == Code::Pick) return std::nullopt;
    }
  }

  Program& program = first.program;
  const int firstLength = static_cast<int>(program.code.size());
  const auto firstOperands = static_cast<int16_t>(first.operands.size());
  first.operands.insert(first.operands.end(), second.operands.begin(), second.operands.end());
  const auto storeTo = [&](int slot) {
    for (int i = 0; i < firstLength; ++i) {
      if (isStore(program.code[i].code) && first.operands[program.code[i].slot].sameView(first.operands[slot]))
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
    const int store = instruction.code == Code::Load || isStore(instruction.code) ? storeTo(instruction.slot) : -1;
    if (store >= 0 && isStore(instruction.code)) overwritten.push_back(store);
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

class Fuser {
 public:
  explicit Fuser(Schedule& schedule) : schedule_(schedule) {}

  // Pulls producers into the step, following it if it moves.
  void absorb(int at) {
    while (at >= 0 && schedule_.has(at)) at = absorbOne(at);
  }

 private:
  // Returns where the fused step is, or -1 if nothing fused.
  int absorbOne(int at) {
    const Kernel& consumer = schedule_[at].kernel;
    if (consumer.is<Gemm>()) return readThroughCopy(at, 0) || readThroughCopy(at, 1) ? at : -1;
    for (const Instruction& instruction : consumer.sweep.program.code) {
      if (instruction.code != Code::Load) continue;
      const Operand& read = consumer.sweep.operands[instruction.slot];
      const int from = schedule_.lastWriter(read, at);
      const Operand* stored = from < 0 ? nullptr : storeOf(schedule_[from].kernel, read);
      if (stored == nullptr) continue;
      const int fused = schedule_[from].kernel.is<Gemm>() ? intoEpilogue(from, *stored, at, read)
                                                          : intoConsumer(from, *stored, at, read);
      if (fused >= 0) return fused;
    }
    return -1;
  }

  static const Operand* storeOf(const Kernel& kernel, const Operand& read) {
    const auto found = std::ranges::find_if(kernel.sweep.operands, [&](const Operand& operand) {
      return operand.writes() && operand.dtype == read.dtype && operand.overlaps(read);
    });
    return found == kernel.sweep.operands.end() ? nullptr : &*found;
  }

  std::string labelOf(int from, int at) const {
    const std::string& first = schedule_[from].label;
    const std::string& second = schedule_[at].label;
    return ("+" + first).ends_with("+" + second) || second.starts_with(first + "+")
               ? (first.size() > second.size() ? first : second)
               : first + "+" + second;
  }

  // Replaces both steps by one, at whichever of their positions the steps between allow.
  int merge(int from, int at, Kernel kernel) {
    const int position = !schedule_.isBlocked(schedule_[at].kernel, from, at)     ? from
                         : !schedule_.isBlocked(schedule_[from].kernel, from, at) ? at
                                                                                  : -1;
    if (position < 0) return -1;
    Step step{std::move(kernel), labelOf(from, at)};
    schedule_.remove(from);
    schedule_.remove(at);
    schedule_.replace(position, std::move(step));
    // Values that only passed between the two need no memory now, and must not count against the limits.
    step = schedule_[position];
    dropStores(step.kernel.sweep, [&](const Operand& operand) { return schedule_.isSeenOnlyBy(operand, position); });
    if (!step.kernel.sweep.operands.empty()) schedule_.replace(position, std::move(step));
    return position;
  }

  int intoEpilogue(int from, const Operand& stored, int at, const Operand& read) {
    Kernel gemm = schedule_[from].kernel;
    const Kernel& consumer = schedule_[at].kernel;
    if (!consumer.is<Pointwise>()) return -1;
    const auto remap = Remap::find(consumer.sweep, read.layout, stored.layout);
    if (!remap || !remap->isOneToOne() || remap->producer().shape != gemm.sweep.shape) return -1;
    for (const Operand& operand : remap->producer().operands) {
      const bool crosses = std::ranges::any_of(gemm.operands, [&](const Operand& factor) {
        return (operand.writes() || factor.writes()) && operand.overlaps(factor);
      });
      // An epilogue walks along rows, so a transposed operand is better served by a tiled pass of its own.
      if (crosses || (operand.buffer != nullptr && std::abs(operand.layout.strides[2]) > 1)) return -1;
    }
    auto joined = join(gemm.sweep, remap->producer());
    if (!joined) return -1;
    gemm.sweep = std::move(*joined);
    return merge(from, at, std::move(gemm));
  }

  int intoConsumer(int from, const Operand& stored, int at, const Operand& read) {
    const Sweep& producer = schedule_[from].kernel.sweep;
    const auto remap = Remap::find(producer, stored.layout, read.layout);
    if (!remap) return -1;
    Kernel consumer = schedule_[at].kernel;
    consumer.sweep = remap->split(std::move(consumer.sweep));
    if (auto* reduce = std::get_if<Reduce>(&consumer.family)) reduce->keptRank = remap->splitRank(reduce->keptRank);

    if (consumer.is<Pointwise>() && remap->isOneToOne()) {
      auto joined = join(remap->producer(), consumer.sweep);
      const int merged = joined ? merge(from, at, {Pointwise{}, {}, std::move(*joined)}) : -1;
      if (merged >= 0) return merged;
    }

    // Otherwise the consumer may compute the value again, where that frees the producer or costs nothing.
    if (countOf(producer.program, isStore) > 1) return -1;
    const bool repeats = read.layout.count() > stored.layout.count();
    const bool frees =
        schedule_.isSeenOnlyBy(stored, from, at) && !(repeats && countOf(producer.program, isCostly) > 0);
    if (!(frees || onlyMoves(producer.program)) || !inputsLast(from, at)) return -1;
    if (!recompute(remap->producer(), consumer.sweep, remap->split(read.layout), read)) return -1;
    schedule_.replace(at, {std::move(consumer), labelOf(from, at)});
    return at;
  }

  // Whether what the step at `from` read is still there when the step at `at` ends.
  bool inputsLast(int from, int at) const {
    return std::ranges::all_of(schedule_[from].kernel.sweep.operands, [&](const Operand& operand) {
      return operand.writes() || operand.buffer == nullptr || schedule_.lastWriter(operand, at + 1) < from;
    });
  }

  // Passes the one value that the producer stores through a buffer of its own, which then disappears.
  static bool recompute(Sweep producer, Sweep& consumer, const Layout& splitRead, Operand read) {
    Buffer passage;
    read.layout = splitRead;
    Sweep redirected = consumer;
    for (Operand& operand : producer.operands) {
      if (operand.writes()) operand.buffer = &passage;
    }
    for (const Instruction& instruction : redirected.program.code) {
      if (instruction.code != Code::Load || !redirected.operands[instruction.slot].sameView(read)) continue;
      redirected.operands[instruction.slot].buffer = &passage;
    }
    auto joined = join(std::move(producer), redirected);
    if (!joined) return false;
    dropStores(*joined, [&](const Operand& operand) { return operand.buffer == &passage; });
    consumer = std::move(*joined);
    return true;
  }

  // A GEMM takes any strides, so it can read the source of a copy, such as a transpose, directly.
  bool readThroughCopy(int at, int side) {
    const Operand& read = schedule_[at].kernel.operands[side];
    const int from = schedule_.lastWriter(read, at);
    if (from < 0 || !schedule_[from].kernel.is<Pointwise>()) return false;
    const Sweep& copy = schedule_[from].kernel.sweep;
    const auto& code = copy.program.code;
    if (code.size() != 2 || code[0].code != Code::Load || code[0].type != read.dtype || code[1].type != read.dtype)
      return false;

    Step step = schedule_[at];
    Gemm& gemm = std::get<Gemm>(step.kernel.family);
    Factor& factor = side == 0 ? gemm.a : gemm.b;
    const int batchEnd = factor.batch.rank();
    const int outerEnd = batchEnd + factor.outer.rank();
    if (outerEnd + factor.depth.rank() > kMaxRank || !inputsLast(from, at)) return false;
    const Layout walked{factor.batch.shape + factor.outer.shape + factor.depth.shape,
                        factor.batch.strides + factor.outer.strides + factor.depth.strides, read.layout.offset};
    const auto remap = Remap::find(copy, copy.operands[code[1].slot].layout, walked);
    if (!remap) return false;

    const Operand& source = step.kernel.operands[side] = remap->producer().operands[code[0].slot];
    factor = Factor::of(source.layout, remap->splitRank(batchEnd), remap->splitRank(outerEnd));
    schedule_.replace(at, std::move(step));
    return true;
  }

  Schedule& schedule_;
};

}  // namespace

std::vector<Step> fuse(std::vector<Step> steps, const BufferSet& lasting) {
  for (Step& step : steps) step.kernel.sweep.simplify();
  Schedule schedule(std::move(steps), lasting);
  Fuser fuser(schedule);
  schedule.dropDeadWork();
  // A second round sees the readers that the first one removed.
  for (int round = 0; round < 2; ++round) {
    for (int at = 0; at < schedule.size(); ++at) fuser.absorb(at);
    schedule.dropDeadWork();
  }
  steps = schedule.finish();
  for (Step& step : steps) coalesce(step.kernel);
  return steps;
}

}  // namespace scoria
