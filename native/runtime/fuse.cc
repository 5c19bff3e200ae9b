#include "runtime/fuse.h"

#include "runtime/join.h"
#include "runtime/remap.h"

namespace scoria {
namespace {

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

class Fuser {
 public:
  Fuser(Schedule& schedule, bool extendsGemm) : schedule_(schedule), extendsGemm_(extendsGemm) {}

  // Pulls producers into the step, following it if it moves.
  void absorb(int at) {
    while (at >= 0 && schedule_.has(at)) at = absorbOne(at);
  }

 private:
  // Returns where the fused step is, or -1 if nothing fused.
  int absorbOne(int at) {
    const Kernel& consumer = schedule_[at].kernel;
    if (consumer.is<Gemm>())
      return readThroughCopy(at, true) || readThroughCopy(at, false) || readThroughPick(at) ? at : -1;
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
    if (!schedule_[at].kernel.is<Pointwise>()) return -1;
    Kernel gemm = schedule_[from].kernel;
    if (stored.layout.count() != 2 * read.layout.count())
      return extendEpilogue(std::move(gemm), from, stored, at, read);

    // A gated activation reads both halves of each row.
    Gemm& family = std::get<Gemm>(gemm.family);
    const auto halves = extendsGemm_ && !family.paired && !family.diagonal ? inHalves(gemm.sweep) : std::nullopt;
    if (!halves) return -1;
    const auto half = std::ranges::find_if(halves->operands, [&](const Operand& operand) {
      return operand.writes() && operand.dtype == read.dtype && operand.buffer == read.buffer &&
             operand.layout.offset == read.layout.offset;
    });
    if (half == halves->operands.end()) return -1;
    family.paired = true;
    gemm.sweep = *halves;
    return extendEpilogue(std::move(gemm), from, *half, at, read);
  }

  int extendEpilogue(Kernel gemm, int from, const Operand& stored, int at, const Operand& read) {
    const Kernel& consumer = schedule_[at].kernel;
    const auto remap = Remap::find(consumer.sweep, read.layout, stored.layout);
    if (!remap || !remap->isOneToOne() || remap->producer().shape != gemm.sweep.shape) return -1;
    for (const Operand& operand : remap->producer().operands) {
      bool crosses = false;
      forEachNamedOperand(gemm, [&](const Operand& factor) {
        crosses |= (operand.writes() || factor.writes()) && operand.overlaps(factor);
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
      const int merged = joined ? merge(from, at, {Pointwise{}, std::move(*joined)}) : -1;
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
  bool readThroughCopy(int at, bool left) {
    const Gemm& family = std::get<Gemm>(schedule_[at].kernel.family);
    const Operand& read = left ? family.left : family.right;
    const int from = schedule_.lastWriter(read, at);
    if (from < 0 || (left && family.picks) || !schedule_[from].kernel.is<Pointwise>()) return false;
    const Sweep& copy = schedule_[from].kernel.sweep;
    const auto& code = copy.program.code;
    if (code.size() != 2 || code[0].code != Code::Load || code[0].type != read.dtype || code[1].type != read.dtype)
      return false;

    Step step = schedule_[at];
    Gemm& gemm = std::get<Gemm>(step.kernel.family);
    Factor& factor = left ? gemm.a : gemm.b;
    const int batchEnd = factor.batch.rank();
    const int outerEnd = batchEnd + factor.outer.rank();
    if (outerEnd + factor.depth.rank() > kMaxRank || !inputsLast(from, at)) return false;
    const Layout walked{factor.batch.shape + factor.outer.shape + factor.depth.shape,
                        factor.batch.strides + factor.outer.strides + factor.depth.strides, read.layout.offset};
    const auto remap = Remap::find(copy, copy.operands[code[1].slot].layout, walked);
    if (!remap) return false;

    const Operand& source = (left ? gemm.left : gemm.right) = remap->producer().operands[code[0].slot];
    factor = Factor::of(source.layout, remap->splitRank(batchEnd), remap->splitRank(outerEnd));
    schedule_.replace(at, std::move(step));
    return true;
  }

  // The experts' product can fetch each row from its token, where nothing else needs the gathered rows.
  bool readThroughPick(int at) {
    const Kernel& kernel = schedule_[at].kernel;
    const Gemm& family = std::get<Gemm>(kernel.family);
    if (!extendsGemm_ || family.grouping != Grouping::Rows || family.picks) return false;
    const Operand& read = family.left;
    const int from = schedule_.lastWriter(read, at);
    if (from < 0 || !schedule_[from].kernel.is<Pointwise>()) return false;
    const Sweep& gather = schedule_[from].kernel.sweep;
    const auto& code = gather.program.code;
    if (code.size() != 4 || code[2].code != Code::Pick || code[3].args[0] != 2) return false;
    const Instruction& index = code[code[2].args[0]];
    const Instruction& outside = code[code[2].args[1]];
    if (index.code != Code::Load || index.type != DType::I32 || outside.code != Code::Scalar || outside.bits != 0)
      return false;

    const Operand& table = gather.operands[code[2].slot];
    const Operand& picks = gather.operands[index.slot];
    const Operand& stored = gather.operands[code[3].slot];
    const Dims shape{family.a.outer.count(), family.a.depth.count()};
    const bool fits = gather.shape == shape && stored.layout.isDense() && stored.sameView(read) &&
                      family.a.outer.strides == Dims{shape[1]} && family.a.depth.strides == Dims{1} &&
                      table.dtype == read.dtype && table.layout.strides[1] == 1 && table.layout.strides[0] == 0 &&
                      picks.layout.strides == Dims{1, 0};
    const bool clashes = std::ranges::any_of(kernel.sweep.operands, [&](const Operand& o) { return o.overlaps(read); });
    if (!fits || clashes || family.right.overlaps(read)) return false;
    if (!schedule_.isSeenOnlyBy(stored, from, at) || !inputsLast(from, at)) return false;

    Step step{kernel, labelOf(from, at)};
    Gemm& gemm = std::get<Gemm>(step.kernel.family);
    gemm.left = table;
    gemm.picks = picks;
    schedule_.replace(at, std::move(step));
    return true;
  }

  Schedule& schedule_;
  const bool extendsGemm_;
};

}  // namespace

std::vector<Step> fuse(std::vector<Step> steps, const BufferSet& lasting, const Backend& backend) {
  for (Step& step : steps) step.kernel.sweep.simplify();
  Schedule schedule(std::move(steps), lasting);
  Fuser fuser(schedule, backend.extendsGemm());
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
