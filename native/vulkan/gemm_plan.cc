#include "vulkan/gemm_plan.h"

#include <cstdlib>

namespace scoria::vulkan {
namespace {

constexpr int64_t kMostThinSpan = 8;
// A wide operand smaller than this stays in the cache, however often it is read.
constexpr int64_t kLeastSpannedElements = 16384;
constexpr int64_t kMostParts = 64;
// A smaller tile is preferred to more parts than this.
constexpr int64_t kCheapParts = 8;
constexpr int64_t kMostStripBytes = 20 << 10;

bool isDenseInDepth(const Factor& factor) {
  if (factor.outer.count() == 1) return true;
  return factor.depth.count() > 1 && std::abs(factor.depth.strides.back()) <= std::abs(factor.outer.strides.back());
}

int64_t spanFor(int64_t narrow) { return narrow <= kMostThinSpan / 2 ? kMostThinSpan / 2 : kMostThinSpan; }

class Planner {
 public:
  Planner(const Target& target, const Kernel& kernel, const Gemm& gemm)
      : target_(target),
        tuning_(target.tuning),
        gemm_(gemm),
        batches_(kernel.sweep.shape[0]),
        rows_(kernel.sweep.shape[1]),
        columns_(kernel.sweep.shape[2]),
        groups_(gemm.grouping == Grouping::Rows ? gemm.b.batch.count() : 0),
        typicalRows_(ceilDiv(rows_, std::max<int64_t>(groups_, 1))),
        typicalDepth_(gemm.a.depth.count() / (gemm.grouping == Grouping::Depth ? batches_ : 1)) {}

  GemmPlan plan() const {
    const bool isThin = typicalRows_ <= (groups_ > 0 ? kMostThinSpan / 2 : kMostThinSpan) || columns_ <= kMostThinSpan;
    if (gemm_.right.isEncoded() || (gemm_.steady && isFloat(gemm_.left.dtype))) return inStrands();
    if (isThin) return thin();
    if (const auto plan = onMatrices()) return *plan;
    const DType type = computeType(gemm_.left.dtype);
    const Shader shader = isFloat(type) ? Shader::GemmF32 : sizeOf(type) == 4 ? Shader::GemmU32 : Shader::GemmU64;
    // The smallest tile fits every device.
    return *largest(shader, kTiles, tuning_.tile);
  }

 private:
  const Factor& factor(int side) const { return side == 0 ? gemm_.a : gemm_.b; }

  // No pack may straddle the edge of a group, which only the device knows.
  Reading reading(int side, int64_t pack) const {
    const Factor& f = factor(side);
    if (side == 1 && gemm_.right.isEncoded()) return {f.depth.count() > 1 && f.depth.strides[0] == 1, true};
    const bool alongDepth = isDenseInDepth(f);
    const bool straddles =
        alongDepth ? gemm_.grouping == Grouping::Depth : side == 0 && gemm_.grouping == Grouping::Rows;
    const Layout& dense = alongDepth ? f.depth : f.outer;
    const Layout& lines = alongDepth ? f.outer : f.depth;
    const bool packed = tuning_.vectors && !straddles &&
                        (side == 0 ? gemm_.left : gemm_.right).layout.offset % pack == 0 && comesInPacks(dense, pack) &&
                        stepsInPacks(lines, pack) && stepsInPacks(f.batch, pack);
    return {alongDepth, packed, packed && dense.rank() == 1 && lines.rank() == 1 && lines.strides[0] >= dense.count()};
  }

  std::optional<GemmPlan> onMatrices() const {
    const DType dtype = gemm_.left.dtype;
    const bool isF16 = dtype == DType::F16;
    if (dtype != gemm_.right.dtype || !(isF16 || (dtype == DType::BF16 && tuning_.bfloat16))) return {};
    const Coopmat2 coopmat2 = tuning_.coopmat2 ? matrixSupport(target_, dtype).coopmat2 : Coopmat2::Absent;
    if (coopmat2 == Coopmat2::OneSubgroup) return tiled(Shader::GemmCoopmat2OneSubgroup, kOneSubgroupTile);
    if (coopmat2 == Coopmat2::Whole) {
      const Shader shader = isF16 ? Shader::GemmCoopmat2F16 : Shader::GemmCoopmat2BF16;
      if (const auto plan = largest(shader, kCoopmat2Tiles, tuning_.coopmat2)) return plan;
    }
    return largest(isF16 ? Shader::GemmMatricesF16 : Shader::GemmMatricesBF16, kMatrixTiles, tuning_.matrices);
  }

  // `busy` is how many of the `wanted` workgroups or invocations one part gives.
  int64_t partsToFill(int64_t busy, int64_t wanted) const {
    if (tuning_.alwaysSplits) return std::clamp<int64_t>(gemm_.a.depth.count() / 32, 1, 3);
    if (3 * busy > 2 * wanted) return 1;
    return std::clamp<int64_t>(std::min(ceilDiv(wanted, busy), typicalDepth_ / tuning_.split), 1, kMostParts);
  }

  GemmPlan thin() const {
    const int wide = rows_ > columns_ && (groups_ == 0 || columns_ <= kMostThinSpan) ? 0 : 1;
    const int64_t narrow = wide == 0 ? columns_ : rows_;
    const bool spans = narrow > 1 && (wide == 0 || groups_ == 0) &&
                       factor(wide).outer.count() * typicalDepth_ >= kLeastSpannedElements;
    const int64_t span = spans ? spanFor(narrow) : 1;

    GemmPlan plan{.tile = wide == 0 ? Tile{1, span, 1} : Tile{span, 1, 1}};
    const std::array readings{reading(0, 4), reading(1, 4)};
    const bool packed = std::ranges::all_of(readings, [](const Reading& r) { return r.alongDepth && r.packed; });
    plan.readings.fill({true, packed});
    plan.foldsAlongDepth = readings[wide].alongDepth;
    plan.rowUnits = ceilDiv(rows_, plan.tile.rows);
    plan.columnUnits = ceilDiv(columns_, plan.tile.columns);
    const Teams teams = teamsFor(plan, tuning_, batches_ * plan.rowUnits * plan.columnUnits, typicalDepth_);
    plan.parts = partsToFill(teams.count * teams.lanes, tuning_.busyInvocations() / 2);
    return plan;
  }

  int64_t groupSizeOf(const GemmPlan& plan) const {
    if (plan.shader == Shader::GemmCoopmat2OneSubgroup) return target_.subgroupSize;
    if (usesCoopmat2(plan.shader)) return kCoopmat2GroupSize;
    if (usesMatrices(plan.shader)) return target_.subgroupSize * (plan.tile.rows >= 128 ? 8 : 4);
    return plan.tile.rows * plan.tile.columns / (16 * plan.rowPacks() * plan.columnPacks());
  }

  // As gemm_stage.glsl lays them out.
  int64_t buffersThatFit(const GemmPlan& plan, int64_t pack) const {
    const Tile& tile = plan.tile;
    const auto packsFor = [&](int64_t outer, const Reading& r) {
      return r.alongDepth ? outer * (tile.step / pack + 1) : tile.step * (outer / pack + 1);
    };
    const int64_t bytes = (packsFor(tile.rows, plan.readings[0]) + packsFor(tile.columns, plan.readings[1])) *
                          (plan.shader == Shader::GemmU64 ? 32 : 16);
    // A second buffer saves a barrier, and takes registers as well as shared memory.
    return std::min<int64_t>(target_.limits.sharedBytes / bytes, plan.lean ? 1 : 2);
  }

  // As gemm_coopmat2.comp lays them out. A larger strip would crowd out other workgroups.
  int64_t stripRowsThatFit(const Tile& tile) const {
    const int64_t bytes =
        std::clamp<int64_t>(target_.limits.sharedBytes - target_.matrixUnit.reservedSharedBytes, 0, kMostStripBytes);
    const int64_t rows = std::min(bytes / (4 * (tile.columns + 8)), tile.rows / 2);
    return static_cast<int64_t>(std::bit_floor(static_cast<uint64_t>(rows)));
  }

  std::optional<GemmPlan> tiled(Shader shader, const Tile& tile) const {
    const int64_t pack = usesMatrices(shader) || usesCoopmat2(shader) ? 8 : 4;
    GemmPlan plan{.shader = shader, .tile = tile, .readings = {reading(0, pack), reading(1, pack)}};
    plan.lean = tuning_.lean && pack == 4;
    plan.groupSize = groupSizeOf(plan);
    if (usesCoopmat2(shader)) plan.stripRows = stripRowsThatFit(tile);
    else plan.buffers = buffersThatFit(plan, pack);
    const bool fits = (usesCoopmat2(shader) ? plan.stripRows : plan.buffers) > 0;
    if (!fits || plan.groupSize > target_.limits.invocations) return std::nullopt;
    return covering(plan);
  }

  // Its tile fits every device.
  GemmPlan inStrands() const {
    const bool tall = tuning_.vectors && !tuning_.lean && typicalRows_ > 32 && busyTiles({64, 64}) >= 2 * tuning_.units;
    GemmPlan plan =
        covering({Shader::GemmStrands, {tall ? 64 : 32, 64, 32}, kGroupSize, 1, 0, {reading(0, 4), reading(1, 4)}});
    if (gemm_.steady) plan.parts = 1;
    return plan;
  }

  GemmPlan covering(GemmPlan plan) const {
    const Tile& tile = plan.tile;
    plan.rowUnits = groups_ > 0 ? rows_ / tile.rows + groups_ + 2 : ceilDiv(rows_, tile.rows);
    plan.columnUnits = ceilDiv(columns_, tile.columns);
    plan.parts = partsToFill(busyTiles(tile), tuning_.units * std::max<int64_t>(256 / plan.groupSize, 1));
    return plan;
  }

  int64_t busyTiles(const Tile& tile) const {
    return batches_ * ceilDiv(rows_, tile.rows) * ceilDiv(columns_, tile.columns);
  }

  // The first tile, from the tuned one down, that is more than half used and gives every unit some work.
  std::optional<GemmPlan> largest(Shader shader, std::span<const Tile> tiles, const Tile& tuned) const {
    std::optional<GemmPlan> plan;
    for (auto tile = std::ranges::find(tiles, tuned); tile != tiles.end(); ++tile) {
      plan = tiled(shader, *tile);
      const bool used = 2 * typicalRows_ > tile->rows && 2 * columns_ > tile->columns;
      if (plan && used && 3 * busyTiles(*tile) * std::min(plan->parts, kCheapParts) > 2 * tuning_.units) break;
    }
    return plan;
  }

  const Target& target_;
  const Tuning& tuning_;
  const Gemm& gemm_;
  int64_t batches_;
  int64_t rows_;
  int64_t columns_;
  int64_t groups_;
  int64_t typicalRows_;  // of one group
  int64_t typicalDepth_;
};

}  // namespace

Range reachOf(const Operand& operand, const Factor& factor) {
  Range reach{operand.layout.offset, operand.layout.offset + 1};
  for (const Layout* walk : {&factor.batch, &factor.outer, &factor.depth}) {
    if (walk->count() == 0) return {};
    reach.begin += walk->span().begin;
    reach.end += walk->span().end - 1;
  }
  return {operand.bytesOf(reach.begin), operand.bytesOf(reach.end)};
}

Teams teamsFor(const GemmPlan& plan, const Tuning& tuning, int64_t tiles, int64_t depth) {
  if (plan.shader == Shader::GemmThin) return teamsToFold(tuning, tiles, depth, plan.foldsAlongDepth);
  return {tiles, plan.groupSize};
}

GemmPlan planGemm(const Target& target, const Kernel& kernel, const Gemm& gemm) {
  return Planner(target, kernel, gemm).plan();
}

}  // namespace scoria::vulkan
