// Products of a few rows, which are bound by reading the weights.
#include "vulkan/gangs.h"
#include "vulkan/gemm_plan.h"

namespace scoria::vulkan {
namespace {

// As in project.comp.
constexpr size_t kMostMembers = 3;
constexpr uint32_t kDense = 256;
constexpr int64_t kStrand = 32;
constexpr int64_t kRowsAtOnce = 4;
// Beyond these, tiles share the decoding of the weights better.
constexpr int64_t kMostRows = 32;
constexpr int64_t kMostRowsForGroup = 4;

const Gemm& gemmOf(const Kernel* kernel) { return std::get<Gemm>(kernel->family); }
int64_t depthOf(const Gemm& gemm) { return gemm.a.depth.count(); }
int64_t strideOf(const Layout& axes) { return axes.count() > 1 ? axes.collapsed().strides[0] : 0; }
int64_t rowStrideOf(const Gemm& gemm) { return gemm.picks ? gemm.left.pickStride : strideOf(gemm.a.outer); }

// Whether it is plain lines, dense along the depth, that start on whole packs.
bool liesInLines(const Operand& operand, const Factor& factor, int64_t pack) {
  const auto stepsWhole = [&](const Layout& axes) {
    return axes.collapsed().rank() == 1 && strideOf(axes) % pack == 0;
  };
  return operand.layout.offset % pack == 0 && factor.depth.collapsed().rank() == 1 && strideOf(factor.depth) == 1 &&
         stepsWhole(factor.outer) && stepsWhole(factor.batch);
}

bool shareRows(const Gemm& a, const Gemm& b) {
  return a.left.buffer == b.left.buffer && a.left.layout.offset == b.left.layout.offset &&
         a.left.pickExtent == b.left.pickExtent && rowStrideOf(a) == rowStrideOf(b) && depthOf(a) == depthOf(b) &&
         a.a.outer.count() == b.a.outer.count() && a.grouping == b.grouping && a.offsets.sameView(b.offsets) &&
         a.picks.sameView(b.picks);
}

// Whether any operands of the two conflict, other than those that the predicate lets pass.
template <class Predicate>
bool clash(const Kernel* first, const Kernel* second, const Predicate& harmless) {
  bool found = false;
  forEachOperand(*first, [&](const Operand& a) {
    forEachOperand(*second, [&](const Operand& b) { found |= conflict(a, b) && !harmless(a, b); });
  });
  return found;
}

bool areApart(const Kernel* first, const Kernel* second) {
  return !clash(first, second, [](const Operand&, const Operand&) { return false; });
}

// Whether the epilogues meet only at equal positions, as a gate and its other projection do.
bool areChained(const Kernel* first, const Kernel* second) {
  const auto inSweep = [](const Kernel* kernel, const Operand& operand) {
    return !operand.picks() && std::ranges::any_of(kernel->sweep.operands, [&](auto& own) { return &own == &operand; });
  };
  return first->sweep.shape == second->sweep.shape && !clash(first, second, [&](const Operand& a, const Operand& b) {
           return inSweep(first, a) && inSweep(second, b) && a.sameView(b);
         });
}

// Every workgroup works the norm out again, which pays only for a few rows.
bool isPrologue(const Kernel* kernel, const Kernel* product) {
  const auto* norm = std::get_if<Rowwise>(&kernel->family);
  if (norm == nullptr || !norm->steady || (norm->kind != Rowwise::RMSNorm && norm->kind != Rowwise::LayerNorm))
    return false;
  const Gemm& gemm = gemmOf(product);
  const int64_t rows = gemm.a.outer.count();
  bool packed = true;
  forEachNamedOperand(*kernel, [&](const Operand& operand) { packed &= comesInPacks(operand.layout, 4); });
  return packed && rows <= kRowsAtOnce && gemm.grouping == Grouping::None && !norm->input.overlaps(norm->result) &&
         norm->result.layout.shape == Dims{rows, depthOf(gemm)} && norm->result.buffer == gemm.left.buffer &&
         norm->result.layout.offset == gemm.left.layout.offset && (rows == 1 || rowStrideOf(gemm) == depthOf(gemm)) &&
         !clash(kernel, product,
                [&](const Operand& a, const Operand& b) { return &a == &norm->result && &b == &gemm.left; });
}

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

bool isProjection(const Kernel& kernel) {
  const auto* gemm = std::get_if<Gemm>(&kernel.family);
  if (gemm == nullptr || gemm->diagonal || gemm->grouping == Grouping::Depth || kernel.sweep.shape[0] != 1)
    return false;
  const Operand right = withoutBF16Format(gemm->right);
  const int64_t rows = kernel.sweep.shape[1], depth = depthOf(*gemm);
  const bool isThin = rows <= kMostRows || kernel.sweep.shape[2] <= kMostRows ||
                      (gemm->grouping == Grouping::Rows && rows <= kMostRowsForGroup * gemm->b.batch.count());
  return (gemm->steady || right.isEncoded()) && isThin && gemm->left.dtype == DType::F32 && depth > 0 &&
         depth % 8 == 0 && depth <= kMostStrandedDepth && rowStrideOf(*gemm) % 4 == 0 &&
         liesInLines(gemm->left, gemm->a, 4) && liesInLines(right, gemm->b, 8);
}

size_t projectionsAt(Gang coming) {
  const bool normalises = coming.size() > 1 && isProjection(*coming[1]) && isPrologue(coming[0], coming[1]);
  const Gang products = coming.subspan(normalises);
  if (!isProjection(*products[0])) return 0;
  size_t count = 1;
  for (; count < std::min(products.size(), kMostMembers); ++count) {
    const Kernel* next = products[count];
    if (!isProjection(*next) || !shareRows(gemmOf(products[0]), gemmOf(next))) break;
    if (normalises && !isPrologue(coming[0], next)) break;
    if (std::ranges::all_of(products.first(count), [&](const Kernel* one) { return areApart(one, next); })) continue;
    if (count == 1 && areChained(products[0], next)) ++count;
    break;
  }
  return normalises + count;
}

void lowerProjections(Lowering& lowering, Gang gang) {
  const auto* given = std::get_if<Rowwise>(&gang[0]->family);
  const Rowwise norm = given != nullptr ? *given : Rowwise{};
  const Gang members = gang.subspan(given != nullptr);
  const Gemm& first = gemmOf(members[0]);
  const bool grouped = first.grouping == Grouping::Rows;
  const bool chained = members.size() == 2 && !areApart(members[0], members[1]);
  const int64_t rows = members[0]->sweep.shape[1], depth = depthOf(first);
  // Neighbouring rows of a grouped product may meet different weights.
  const int64_t rowsAtOnce = rows > 2 && !grouped ? kRowsAtOnce : 1, rowUnits = ceilDiv(rows, rowsAtOnce);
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
  dispatch.specialize(3, rowsAtOnce, strands,
                      given == nullptr                ? 0
                      : norm.kind == Rowwise::RMSNorm ? 1
                                                      : 2,
                      grouped, chained, paired, lowering.target.tuning.vectors, formats[0], formats[1], formats[2]);
  if (given != nullptr) dispatch.putAddress(norm.input, Access::Read);
  else
    dispatch.putAddress(first.left, Access::Read, first.picks ? first.left.byteSpan() : reachOf(first.left, first.a));
  for (const Operand* operand : {&first.offsets, &first.picks, &norm.weight, &norm.bias})
    dispatch.putAddress(*operand, Access::Read);
  dispatch.putAddress(norm.result, Access::Write);
  dispatch.put(rowStrideOf(first), rows, depth, first.b.batch.count(), first.picks ? first.left.pickExtent : rows,
               lanesForRow(depth));
  dispatch.putFloat(norm.epsilon);
  dispatch.put(dispatch.groups);
  dispatch.putDivisor(rowUnits);
  for (const Kernel* member : members) dispatch.putSweep(member->sweep);
}

}  // namespace scoria::vulkan
