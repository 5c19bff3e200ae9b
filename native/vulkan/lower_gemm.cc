#include "vulkan/gangs.h"
#include "vulkan/gemm_plan.h"

namespace scoria::vulkan {
namespace {

// As in gemm.glsl.
constexpr uint32_t kNoDiagonal = 255;
// Keeps an invocation's loops below the limit at which some drivers end them.
constexpr int64_t kLongestDepth = 16384;
constexpr int64_t kLongestUnblockedDepth = 1024;
// Parts start on whole packs.
constexpr int64_t kPartUnit = 32;
// A tile does about this many products in the time that it takes to move one element.
constexpr int64_t kProductsPerElement = 64;
// The most partial sums that are kept side by side.
constexpr int64_t kPartialsBudget = 1 << 24;

// The depths that one dispatch sums: `count` parts of `length` each.
struct Parts {
  int64_t first = 0;
  int64_t length = 0;
  int64_t count = 1;
};

Factor collapse(const Factor& factor) {
  return {factor.batch.collapsed(), factor.outer.collapsed(), factor.depth.collapsed()};
}

void putFactor(Dispatch& dispatch, const Operand& operand, const Factor& factor, const Reading& reading) {
  dispatch.specialize(operand.dtype, reading.alongDepth, reading.packed);
  dispatch.putAddress(operand, Access::Read, reachOf(operand, factor));
  for (const Layout* walk : {&factor.batch, &factor.outer, &factor.depth}) {
    dispatch.specialize(walk->rank());
    for (int axis = 0; axis < kMaxRank; ++axis) dispatch.put(axis < walk->rank() ? walk->strides[axis] : 0);
    for (int axis = 0; axis < kMaxRank; ++axis) dispatch.putDivisor(axis < walk->rank() ? walk->shape[axis] : 1);
  }
}

Expr productOf(Sweep& sweep, DType type) { return emit(sweep.program, {.code = Code::Product, .type = type}); }

class GemmLowering {
 public:
  GemmLowering(Lowering& lowering, const Kernel& kernel, const Gemm& gemm)
      : lowering_(lowering),
        kernel_(kernel),
        gemm_(gemm),
        a_(collapse(gemm.a)),
        b_(collapse(gemm.b)),
        grouping_(gemm.grouping),
        diagonal_(gemm.diagonal),
        type_(computeType(gemm.left.dtype)),
        batches_(kernel.sweep.shape[0]),
        rows_(kernel.sweep.shape[1]),
        columns_(kernel.sweep.shape[2]),
        depth_(a_.depth.count()),
        groups_(grouping_ == Grouping::Rows ? b_.batch.count() : 0),
        plan_(planGemm(
            lowering.target, kernel,
            {.a = a_, .b = b_, .grouping = grouping_, .left = gemm.left, .right = gemm.right, .steady = gemm.steady})) {
  }

  void run() {
    require(depth_ <= kMaxElements, Status::Argument, "a product over ", depth_, " elements is past the limit of ",
            kMaxElements);
    Sweep epilogue = kernel_.sweep;
    if (diagonal_.buffer != nullptr) castResult(epilogue.program, diagonal_.dtype);
    const bool whole = plan_.shader == Shader::GemmStrands && depth_ <= kMostStrandedDepth;
    const int64_t parts = std::max(plan_.parts, whole ? 1 : ceilDiv(depth_, kLongestDepth));
    if (parts == 1) addProduct({0, depth_}, epilogue, diagonal_);
    else addEpilogue(std::move(epilogue), sumInParts(parts));
  }

 private:
  void addProduct(const Parts& parts, const Sweep& epilogue, const Operand& diagonal) {
    const bool isThin = plan_.shader == Shader::GemmThin;
    const int64_t slabs = parts.count * batches_;
    const int64_t units = slabs * plan_.rowUnits * plan_.columnUnits;
    const int64_t typicalLength = grouping_ == Grouping::Depth ? parts.length / batches_ : parts.length;

    Dispatch& dispatch = lowering_.add(
        plan_.shader, slabs * rows_ * columns_ * (1 + typicalLength / (isThin ? 1 : kProductsPerElement)));
    dispatch.key.groupSize = plan_.groupSize;
    dispatch.specialize(epilogue.shape.size(), grouping_,
                        diagonal.buffer != nullptr ? static_cast<uint32_t>(diagonal.dtype) : kNoDiagonal);
    putFactor(dispatch, gemm_.left, a_, plan_.readings[0]);
    putFactor(dispatch, gemm_.right, b_, plan_.readings[1]);
    specializeVariant(dispatch, parts);
    dispatch.putAddress(gemm_.offsets, Access::Read);
    dispatch.putAddress(diagonal, Access::Write);
    dispatch.put(diagonal.buffer != nullptr ? diagonal.layout.strides[0] : 0);
    dispatch.put(groups_, rows_, columns_, depth_, parts.first, parts.length);
    for (const int64_t extent : {batches_, plan_.rowUnits, plan_.columnUnits}) dispatch.putDivisor(extent);
    dispatch.putTeams(teamsFor(plan_, lowering_.target.tuning, units, parts.length));
    dispatch.putSweep(epilogue);
  }

  void specializeVariant(Dispatch& dispatch, const Parts& parts) const {
    const Tile& tile = plan_.tile;
    if (plan_.shader == Shader::GemmThin) return dispatch.specialize(tile.columns > 1, tile.rows * tile.columns);
    dispatch.specialize(tile.rows, tile.columns, tile.step);
    if (plan_.shader == Shader::GemmStrands) return dispatch.specialize(gemm_.right.isEncoded(), gemm_.right.format);
    const Target& target = lowering_.target;
    if (usesMatrices(plan_.shader) || usesCoopmat2(plan_.shader)) dispatch.key.unrolls = target.tuning.unrollsMatrices;
    if (usesCoopmat2(plan_.shader)) {
      return dispatch.specialize(plan_.stripRows, plan_.readings[0].plain, plan_.readings[1].plain);
    }
    dispatch.specialize(plan_.buffers);
    if (usesMatrices(plan_.shader)) {
      const Tile& shape = matrixSupport(target, gemm_.left.dtype).shape;
      return dispatch.specialize(shape.rows, shape.columns, shape.step, target.subgroupSize);
    }
    // The largest tiles have no registers to spare for a second set of sums.
    dispatch.specialize(plan_.rowPacks(), plan_.columnPacks(),
                        isFloat(type_) && plan_.columnPacks() == 1 && parts.length > kLongestUnblockedDepth,
                        plan_.lean);
  }

  // Parts run side by side as far as the budget allows. Further rounds add to the same partial sums.
  Operand sumInParts(int64_t wanted) {
    const int64_t outputs = batches_ * rows_ * columns_;
    const int64_t most = gemm_.steady ? 1 : std::max<int64_t>(kPartialsBudget / outputs, 1);
    const int64_t length = std::min(roundUp(ceilDiv(depth_, std::min(wanted, most)), kPartUnit), kLongestDepth);
    const int64_t count = std::min(ceilDiv(depth_, length), most);
    Operand partials = lowering_.reserve(type_, {count * batches_, rows_, columns_});
    for (int64_t first = 0; first < depth_; first += count * length) {
      Sweep keep{partials.layout.shape};
      const Expr product = productOf(keep, type_);
      keep.store(partials, first == 0 ? product : keep.load(partials) + product);
      addProduct({first, length, count}, keep, {});
    }
    if (count == 1) return partials;

    const Operand sums = lowering_.reserve(type_, kernel_.sweep.shape);
    partials.layout = Layout::dense({count, outputs}, partials.layout.offset);
    lower(lowering_, foldParts(Combiner::Add, partials, sums));
    return sums;
  }

  void addEpilogue(Sweep epilogue, const Operand& sums) {
    const auto slot = static_cast<int16_t>(epilogue.operands.size());
    epilogue.operands.push_back(sums);
    for (Instruction& instruction : epilogue.program.code) {
      if (instruction.code == Code::Product) instruction = {.code = Code::Load, .type = type_, .slot = slot};
    }
    // The diagonal goes first, because the epilogue may overwrite what it loads.
    if (diagonal_.buffer != nullptr) addDiagonal(epilogue);
    lowerPointwise(lowering_, std::move(epilogue));
  }

  void addDiagonal(Sweep sweep) {
    sweep.shape = {std::min(rows_, columns_)};
    for (Operand& operand : sweep.operands) {
      operand.layout = {sweep.shape, {operand.layout.strides[1] + operand.layout.strides[2]}, operand.layout.offset};
    }
    for (Instruction& instruction : sweep.program.code) {
      if (instruction.code == Code::Store) instruction = {};
    }
    Operand target = diagonal_;
    target.layout.shape = sweep.shape;
    sweep.store(target, {&sweep.program, sweep.program.result});
    sweep.program.simplify();
    lowerPointwise(lowering_, std::move(sweep));
  }

  Lowering& lowering_;
  const Kernel& kernel_;
  const Gemm& gemm_;
  Factor a_;
  Factor b_;
  Grouping grouping_;
  Operand diagonal_;
  DType type_;
  int64_t batches_;
  int64_t rows_;
  int64_t columns_;
  int64_t depth_;
  int64_t groups_;
  GemmPlan plan_;
};

// The tiles search the offsets by halving, so those must ascend.
Operand ascending(Lowering& lowering, const Operand& offsets, int64_t rows) {
  const Operand result = lowering.reserve(DType::U32, {1, offsets.layout.count()});
  Sweep sweep{result.layout.shape};
  sweep.store(result, min(sweep.load(offsets), static_cast<double>(rows)));
  lowerPointwise(lowering, std::move(sweep));
  lower(lowering, {Scan{Combiner::Max, result, result}});
  return result;
}

}  // namespace

void lower(Lowering& lowering, const Kernel& kernel, const Gemm& gemm) {
  if (isProjection(kernel)) return lowerProjections(lowering, std::array{&kernel});
  Gemm readable = gemm;
  if (gemm.grouping == Grouping::Rows && gemm.offsets.dtype == DType::U32)
    readable.offsets = ascending(lowering, gemm.offsets, kernel.sweep.shape[1]);
  readable.right = withoutBF16Format(gemm.right);
  GemmLowering(lowering, kernel, readable).run();
}

}  // namespace scoria::vulkan
