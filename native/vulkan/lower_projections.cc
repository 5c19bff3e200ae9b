// Products of a few rows, which are bound by reading the weights.
#include "vulkan/gemm_plan.h"
#include "vulkan/projections.h"

namespace scoria::vulkan {
namespace {

// As in project.comp.
constexpr uint32_t kDense = 256;
constexpr int64_t kStrand = 32;

// Fewer strands in a round give a workgroup more columns, over which it spreads the work on the rows. More make it wait
// for memory fewer times, and fill the chip.
int64_t strandsFor(const Target& target, int64_t rowsAtOnce, int64_t depth, int64_t outputs) {
  // A driver that gains nothing from vector loads is slow to compile, and so gets one size.
  if (!target.tuning.vectors) return 16;
  const int64_t least = 4 * rowsAtOnce;
  int64_t strands = std::max(std::min<int64_t>(lanesFor(depth, kStrand), 64), least);
  const auto fits = [&] {
    return strands * rowsAtOnce * (kStrand + 4) * 4 + 16 <= std::min<int64_t>(target.limits.sharedBytes, 20 << 10);
  };
  const auto leavesEnough = [&] { return outputs * strands / (8 * kGroupSize) >= 6 * target.tuning.units; };
  while (strands > 16 && (!fits() || leavesEnough())) strands /= 2;
  return strands;
}

}  // namespace

void lowerProjections(Lowering& lowering, Gang gang) {
  const Gang members(std::ranges::find_if(gang, &Kernel::is<Gemm>), gang.end());
  const size_t before = gang.size() - members.size();
  const Rowwise norm = before > 0 ? std::get<Rowwise>(gang[before - 1]->family) : Rowwise{};
  const Branch branch = before > 1 ? branchAt(gang).value_or(Branch{}) : Branch{};
  const Gemm& first = gemmOf(members[0]);
  const bool grouped = first.grouping == Grouping::Rows;
  const bool chained = members.size() == 2 && !areApart(members[0], members[1]);
  const int64_t rows = members[0]->sweep.shape[1], depth = depthOf(first);
  // Neighbouring rows of a grouped product may meet different weights. Without vector loads there is one size again.
  const int64_t rowsAtOnce = rows > 2 && !grouped && lowering.target.tuning.vectors ? kRowsAtOnce : 1,
                rowUnits = ceilDiv(rows, rowsAtOnce);
  int64_t columns = 0;
  for (const Kernel* member : members.first(chained ? 1 : members.size())) columns += member->sweep.shape[2];
  const int64_t strands = strandsFor(lowering.target, rowsAtOnce, depth, rowUnits * columns);

  Dispatch& dispatch = lowering.add(Shader::Project, 0);
  std::array<uint32_t, kMostMembers> formats{};
  uint32_t paired = 0;
  int64_t blocks = 0;
  for (size_t i = 0; i < kMostMembers; ++i) {
    // The last member stands in for those that are absent.
    const Kernel* member = members[std::min(i, members.size() - 1)];
    const Gemm& gemm = gemmOf(member);
    const Operand right = withoutBF16Format(gemm.right);
    formats[i] = right.isEncoded() ? static_cast<uint32_t>(right.format) : kDense + static_cast<uint32_t>(right.dtype);
    if (i < members.size()) {
      paired |= static_cast<uint32_t>(gemm.paired) << i;
      if (i == 0 || !chained) blocks += ceilDiv(member->sweep.shape[2], 4 * kGroupSize / strands);
      dispatch.work += rowUnits * gemm.b.outer.count() * depth;
    }
    dispatch.putAddress(right, Access::Read, reachOf(right, gemm.b));
    dispatch.put(strideOf(gemm.b.outer), strideOf(gemm.b.batch), member->sweep.shape[2], blocks);
  }
  dispatch.groups = blocks * rowUnits;
  const int normKind = norm.kind == Rowwise::LayerNorm ? 2 : static_cast<int>(before);
  dispatch.specialize(3, rowsAtOnce, strands, normKind, grouped, chained, paired, lowering.target.tuning.vectors,
                      formats[0], formats[1], formats[2]);
  if (before > 0) dispatch.putAddress(before > 1 ? branch.norm.input : norm.input, Access::Read);
  else
    dispatch.putAddress(first.left, Access::Read, first.picks ? first.left.byteSpan() : reachOf(first.left, first.a));
  for (const Operand* operand : {&first.offsets, &first.picks, &norm.weight, &norm.bias})
    dispatch.putAddress(*operand, Access::Read);
  for (const Operand* operand : {&norm.result, &branch.norm.weight, &branch.residual, &branch.norm.result, &branch.sum})
    dispatch.putAddress(*operand, operand->access);
  dispatch.put(rowStrideOf(first), rows, depth, first.b.batch.count(), first.picks ? first.left.pickExtent : rows,
               lanesForRow(depth));
  dispatch.putFloat(norm.epsilon);
  dispatch.putFloat(branch.norm.epsilon);
  dispatch.put(dispatch.groups);
  dispatch.putDivisor(rowUnits);
  for (const Kernel* member : members) dispatch.putSweep(member->sweep);
}

}  // namespace scoria::vulkan
