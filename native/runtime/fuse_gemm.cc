// Fuses the work on either side of a product into the GEMM.
#include "kernel/stencil.h"
#include "runtime/fuser.h"
#include "runtime/join.h"
#include "runtime/remap.h"

namespace scoria {

int Fuser::intoEpilogue(int from, const Operand& stored, int at, const Operand& read) {
  if (!schedule_[at].kernel.is<Pointwise>()) return -1;
  Kernel gemm = schedule_[from].kernel;
  if (stored.layout.count() != 2 * read.layout.count()) return extendEpilogue(std::move(gemm), from, stored, at, read);

  // A gated activation reads both halves of each row.
  Gemm& family = std::get<Gemm>(gemm.family);
  const auto halves = !family.paired && !family.diagonal && !isStencil(family) ? inHalves(gemm.sweep) : std::nullopt;
  if (!halves) return -1;
  const auto half = std::ranges::find_if(halves->operands, [&](const Operand& operand) {
    return operand.writes() && operand.dtype == read.dtype && operand.buffer == read.buffer &&
           operand.layout.offset == read.layout.offset;
  });
  if (half == halves->operands.end()) return -1;
  family.paired = true;
  gemm.sweep = *halves;
  return backend_.runsExtended(gemm) ? extendEpilogue(std::move(gemm), from, *half, at, read) : -1;
}

int Fuser::extendEpilogue(Kernel gemm, int from, const Operand& stored, int at, const Operand& read) {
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

bool Fuser::readThroughCopy(int at, bool left) {
  const Gemm& family = std::get<Gemm>(schedule_[at].kernel.family);
  // The op ByteProduct has laid out its factors for the kernel.
  if (family.right.dtype == DType::I8 && family.left.dtype != DType::I8) return false;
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
  if ((gemm.paired || gemm.picks) && !backend_.runsExtended(step.kernel)) return false;
  schedule_.replace(at, std::move(step));
  return true;
}

bool Fuser::readThroughPick(int at) {
  const Kernel& kernel = schedule_[at].kernel;
  const Gemm& family = std::get<Gemm>(kernel.family);
  if (family.grouping != Grouping::Rows || family.picks) return false;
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
  // A quantised product rounds each token once instead of each route, so it gains even if others read the rows.
  // So does a back end that takes picks only where they cost nothing.
  const bool gains = family.right.isEncoded() || !backend_.extendsGemm() || schedule_.isSeenOnlyBy(stored, from, at);
  if (!gains || !inputsLast(from, at)) return false;

  Step step{kernel, labelOf(from, at)};
  Gemm& gemm = std::get<Gemm>(step.kernel.family);
  gemm.left = table;
  gemm.picks = picks;
  if (!backend_.runsExtended(step.kernel)) return false;
  schedule_.replace(at, std::move(step));
  return true;
}

}  // namespace scoria
