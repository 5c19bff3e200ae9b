// Finds the products that project.comp takes, and the kernels that it can take with them.
#include "vulkan/projections.h"

#include "vulkan/gemm_plan.h"

namespace scoria::vulkan {
namespace {

// Beyond these, tiles share the decoding of the weights better.
constexpr int64_t kMostRows = 32;
constexpr int64_t kMostRowsForGroup = 4;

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

}  // namespace

bool areApart(const Kernel* first, const Kernel* second) {
  return !clash(first, second, [](const Operand&, const Operand&) { return false; });
}

std::optional<Branch> branchAt(Gang coming) {
  const auto *before = std::get_if<Rowwise>(&coming[0]->family), *after = std::get_if<Rowwise>(&coming[2]->family);
  const Sweep& adding = coming[1]->sweep;
  const auto& code = adding.program.code;
  if (!before || !after || before->kind != Rowwise::RMSNorm || after->kind != Rowwise::RMSNorm) return {};
  if (!coming[1]->is<Pointwise>() || adding.operands.size() != 3 || code.size() != 4) return {};
  if (code[0].code != Code::Load || code[1].code != Code::Load || code[2].code != Code::Add) return {};
  const auto isWhole = [&](const Operand& x) {
    return x.dtype == DType::F32 && x.layout.isDense() && x.layout.offset == 0 &&
           x.layout.count() == before->input.layout.count();
  };
  const bool normedFirst = adding.operands[code[0].slot].buffer == before->result.buffer;
  const Branch branch{*before, adding.operands[code[normedFirst].slot], adding.operands[code[3].slot]};
  const Operand& normed = adding.operands[code[!normedFirst].slot];
  const std::array rows{before->input, before->result, branch.residual, branch.sum, after->result};
  const auto isAlone = [&](const Operand& x) {
    return isWhole(x) && std::ranges::count(rows, x.buffer, &Operand::buffer) == 1;
  };
  const bool fits = std::ranges::all_of(rows, isAlone) && isWhole(normed) && normed.buffer == before->result.buffer &&
                    isWhole(after->input) && after->input.buffer == branch.sum.buffer && code[3].args[0] == 2 &&
                    before->input.layout.shape == after->input.layout.shape && comesInPacks(before->weight.layout, 4) &&
                    std::ranges::none_of(rows, [&](const Operand& x) {
                      return conflict(x, before->weight) || conflict(x, after->weight);
                    });
  return fits ? std::optional(branch) : std::nullopt;
}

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
  const size_t before = coming.size() > 3 && branchAt(coming)           ? 3
                        : coming.size() > 1 && coming[0]->is<Rowwise>() ? 1
                                                                        : 0;
  const Gang products = coming.subspan(before);
  const auto joins = [&](const Kernel* product) {
    return isProjection(*product) && (before == 0 || isPrologue(coming[before - 1], product)) &&
           (before < 3 || (areApart(coming[0], product) && areApart(coming[1], product)));
  };
  if (!joins(products[0])) return 0;
  size_t count = 1;
  for (; count < std::min(products.size(), kMostMembers); ++count) {
    const Kernel* next = products[count];
    if (!joins(next) || !shareRows(gemmOf(products[0]), gemmOf(next))) break;
    if (std::ranges::all_of(products.first(count), [&](const Kernel* one) { return areApart(one, next); })) continue;
    if (count == 1 && areChained(products[0], next)) ++count;
    break;
  }
  return before + count;
}

}  // namespace scoria::vulkan
