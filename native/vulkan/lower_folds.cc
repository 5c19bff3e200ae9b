// Reductions and scans.
#include <cstdlib>

#include "vulkan/lowering.h"

namespace scoria::vulkan {
namespace {

// Few enough to keep sums accurate, and loops far below the limit at which some drivers end them.
constexpr int64_t kStepsPerLane = 128;
constexpr int64_t kLeastStepsPerLane = 16;
// kPerLane in scan.comp.
constexpr int64_t kScannedPerLane = 8;

// Whether the operand that covers the most memory has its smallest step along a folded axis.
bool isDenseInDepth(const Sweep& sweep, int keptRank) {
  int64_t widest = 0;
  bool dense = true;
  for (const Operand& operand : sweep.operands) {
    const Range span = operand.byteSpan();
    if (operand.buffer == nullptr || span.end - span.begin <= widest) continue;
    widest = span.end - span.begin;
    int64_t smallest = INT64_MAX;
    for (int axis = 0; axis < sweep.shape.size(); ++axis) {
      const int64_t step = std::abs(operand.layout.strides[axis]);
      if (step == 0 || step > smallest) continue;
      smallest = step;
      dense = axis >= keptRank;
    }
  }
  return dense;
}

// Scans each block of the rows, or else only totals it.
void addScanPass(Lowering& lowering, Combiner combiner, const Operand& source, const Operand& result,
                 const Operand& scannedTotals, bool writesTotals) {
  const int64_t n = source.layout.shape.back();
  const int64_t lanes = lanesFor(n, kScannedPerLane);
  const int64_t blocks = ceilDiv(n, lanes * kScannedPerLane);
  Dispatch& dispatch = lowering.add(Shader::Scan, 2 * source.layout.count());
  dispatch.specialize(
      source.dtype, combiner,
      lowering.target.tuning.vectors && n % 4 == 0 && source.layout.offset % 4 == 0 && result.layout.offset % 4 == 0);
  dispatch.putAddress(source, Access::Read);
  dispatch.putAddress(result, Access::Write);
  dispatch.putAddress(scannedTotals, Access::Read);
  dispatch.putTeams({source.layout.count() / n * blocks, lanes});
  dispatch.putDivisor(blocks);
  dispatch.put(n, scalarBits(source.dtype, identityOf(combiner)), writesTotals);
}

void scanRows(Lowering& lowering, Combiner combiner, const Operand& source, const Operand& result) {
  const int64_t n = source.layout.shape.back();
  const int64_t blocks = ceilDiv(n, kGroupSize * kScannedPerLane);
  Operand totals;
  if (blocks > 1) {
    totals = lowering.reserve(source.dtype, {source.layout.count() / n, blocks});
    addScanPass(lowering, combiner, source, totals, {}, true);
    scanRows(lowering, combiner, totals, totals);
  }
  addScanPass(lowering, combiner, source, result, totals, false);
}

}  // namespace

void lower(Lowering& lowering, const Kernel& kernel, const Reduce& reduce) {
  const Operand& result = reduce.result;
  Sweep sweep = kernel.sweep;
  castResult(sweep.program, result.dtype);
  const int keptRank = sweep.coalesce(reduce.keptRank);
  const int64_t outputs = sweep.shape.slice(0, keptRank).product();
  const int64_t depth = sweep.shape.slice(keptRank, sweep.shape.size()).product();
  require(depth <= kMaxElements, Status::Argument, "a reduction over ", depth, " elements is past the limit of ",
          kMaxElements);

  const Tuning& tuning = lowering.target.tuning;
  const bool wide = !reduce.steady && keptRank < sweep.shape.size() && goesWide(tuning, sweep);
  const int64_t width = wide ? 4 : 1;
  Teams teams = teamsToFold(tuning, outputs, depth / width, isDenseInDepth(sweep, keptRank));
  // Shorter chunks fill the chip, but cost a second pass.
  int64_t steps = std::clamp(outputs * depth / width / tuning.busyInvocations(), kLeastStepsPerLane, kStepsPerLane);
  if (reduce.steady) {
    teams.lanes = lanesFor(depth, kLeastStepsPerLane);
    steps = kStepsPerLane;
  }
  const int64_t chunk = std::max(teams.lanes * steps * width, roundUp(ceilDiv(depth, kMaxElements / outputs), width));
  const int64_t parts = ceilDiv(depth, chunk);
  teams.count *= parts;
  const DType type = computeType(result.dtype);
  const Operand target = parts > 1 ? lowering.reserve(type, {parts, outputs}) : result;

  Dispatch& dispatch = lowering.add(wide ? Shader::ReduceWide : Shader::Reduce, outputs * depth);
  dispatch.specialize(sweep.shape.size(), keptRank, reduce.combiner, target.dtype);
  dispatch.putAddress(target, Access::Write);
  dispatch.putLong(scalarBits(type, identityOf(reduce.combiner)));
  dispatch.putTeams(teams);
  dispatch.putDivisor(outputs);
  dispatch.put(depth, chunk);
  dispatch.putSweep(sweep);
  if (parts == 1) return;
  Kernel rest = foldParts(reduce.combiner, target, result);
  std::get<Reduce>(rest.family).steady = reduce.steady;
  lower(lowering, rest);
}

void lower(Lowering& lowering, const Kernel& /*kernel*/, const Scan& scan) {
  scanRows(lowering, scan.combiner, scan.input, scan.result);
}

}  // namespace scoria::vulkan
