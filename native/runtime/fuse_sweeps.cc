// Fuses a sweep into the kernel that reads its result.
#include "runtime/fuser.h"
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

// Passes the one value that the producer stores through a buffer of its own, which then disappears.
bool recompute(Sweep producer, Sweep& consumer, const Layout& splitRead, Operand read) {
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

}  // namespace

int Fuser::intoConsumer(int from, const Operand& stored, int at, const Operand& read) {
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
  const bool frees = schedule_.isSeenOnlyBy(stored, from, at) && !(repeats && countOf(producer.program, isCostly) > 0);
  if (!(frees || onlyMoves(producer.program)) || !inputsLast(from, at)) return -1;
  if (!recompute(remap->producer(), consumer.sweep, remap->split(read.layout), read)) return -1;
  schedule_.replace(at, {std::move(consumer), labelOf(from, at)});
  return at;
}

}  // namespace scoria
