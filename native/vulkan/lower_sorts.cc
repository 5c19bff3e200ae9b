// Sorting, and the two families built on it: bucketing and scattering.
#include "vulkan/lowering.h"

namespace scoria::vulkan {
namespace {

// How many keys a lane searches when only the first is kept.
constexpr int64_t kLeastSearched = 16;
constexpr int64_t kMostSearched = 128;
// The block of scatter.comp.
constexpr int64_t kScatterBlock = 64;

// A row that is cut into runs of one length, but for a shorter last one.
struct Runs {
  int64_t row;
  int64_t run;

  int64_t count() const { return ceilDiv(row, run); }
  Runs cutTo(int64_t kept) const {
    const int64_t length = std::min(run, kept);
    return {row / run * length + std::min(row % run, length), length};
  }
};

// Keys above the largest count as equal to it.
void sortRows(Lowering& lowering, const Sort& order, const Operand& keys, const Operand& positions,
              int64_t largestKey = UINT32_MAX) {
  const int64_t n = keys.layout.shape.back();
  const int64_t rows = keys.layout.count() / n;
  const int64_t kept = positions.layout.count() / rows;
  const bool longKeys = sizeOf(keys.dtype) == 8;

  Operand source = keys;
  Operand spare;
  // Sorts or merges each of the joined runs, and returns what is kept of them.
  const auto addPass = [&](Shader shader, const Runs& from, const Runs& joined, int64_t units, int64_t lanes) {
    const Runs to = joined.cutTo(kept);
    const bool isLast = joined.count() == 1;
    if (!isLast && spare.buffer == nullptr) spare = lowering.reserve(DType::U64, {rows * to.row, longKeys ? 2 : 1});
    const Operand target = isLast ? positions : spare;
    Dispatch& dispatch = lowering.add(shader, 16 * rows * from.row);
    dispatch.specialize(shader != Shader::SortMerge ? keys.dtype : longKeys ? DType::U64 : DType::U32);
    dispatch.putAddress(source, Access::Read);
    dispatch.putAddress(target, Access::Write);
    dispatch.putTeams({rows * units, lanes});
    dispatch.putDivisor(units);
    dispatch.put(from.row, from.run, to.row, to.run, isLast, order.descending, order.nanFirst, largestKey);
    spare = shader == Shader::SortMerge ? source : Operand{};
    source = target;
    return to;
  };

  const int64_t lanes = lanesFor(n, kept == 1 ? 4 : 1);
  const int64_t searched =
      std::clamp(rows * n / lowering.target.tuning.busyInvocations(), kLeastSearched, kMostSearched);
  Runs runs{n, kept == 1 ? lanes * searched : lanes};
  runs = addPass(kept == 1 ? Shader::SortFirst : Shader::SortRuns, runs, runs, runs.count(), lanes);
  while (runs.count() > 1) runs = addPass(Shader::SortMerge, runs, {runs.row, 2 * runs.run}, runs.row, 1);
}

// Read as unsigned, negative indices join those that are too large, after all the others.
void sortIndices(Lowering& lowering, Operand indices, const Operand& order, int64_t limit) {
  indices.dtype = DType::U32;
  indices.layout = Layout::dense({indices.layout.count()}, indices.layout.offset);
  sortRows(lowering, {}, indices, order, limit);
}

// Set only moves elements, so one pipeline serves each width and every NaN keeps its bits.
DType unsignedLike(DType dtype) {
  switch (sizeOf(dtype)) {
    case 1: return DType::U8;
    case 2: return DType::U16;
    case 4: return DType::U32;
    default: return DType::U64;
  }
}

// The indices of a scatter within lines, counted from the start of the whole target.
Operand placesInTarget(Lowering& lowering, const Scatter& scatter) {
  Sweep sweep{scatter.indices.layout.shape};
  const int64_t line = scatter.target.layout.count() / scatter.parts;
  const auto extent = static_cast<double>(line);
  const Expr given = sweep.load(scatter.indices), place = select(given < 0, given + extent, given);
  Operand places = lowering.reserve(DType::I32, sweep.shape);
  sweep.store(places, select(both(place >= 0, place < extent), sweep.coordinate(0) * extent + place, -1));
  lowerPointwise(lowering, std::move(sweep));
  places.layout = Layout::dense({places.layout.count()}, places.layout.offset);
  return places;
}

}  // namespace

void lower(Lowering& lowering, const Kernel& /*kernel*/, const Sort& sort) {
  sortRows(lowering, sort, sort.keys, sort.result);
}

void lower(Lowering& lowering, const Kernel& /*kernel*/, const Bucket& bucket) {
  const Operand& keys = bucket.keys;
  const Operand& order = bucket.order;
  const int64_t n = keys.layout.count();
  const int64_t buckets = bucket.offsets.layout.count() - 1;
  if (n > 0) sortIndices(lowering, keys, order, buckets);

  Dispatch& dispatch = lowering.add(Shader::Bucket, n + 16 * buckets);
  dispatch.groups = ceilDiv(std::max(n, buckets + 1), kGroupSize);
  dispatch.putAddress(keys, Access::Read);
  dispatch.putAddress(order, Access::Read);
  dispatch.putAddress(bucket.inverse, Access::Write);
  dispatch.putAddress(bucket.offsets, Access::Write);
  dispatch.put(n, buckets);
}

void lower(Lowering& lowering, const Kernel& /*kernel*/, const Scatter& scatter) {
  const Operand& target = scatter.target;
  const Operand& updates = scatter.updates;
  if (updates.layout.count() == 0) return;
  const Operand indices = scatter.indices.layout.rank() == 2 ? placesInTarget(lowering, scatter) : scatter.indices;
  const int64_t m = indices.layout.count();
  const int64_t width = updates.layout.count() / m;
  const int64_t n = target.layout.count() / width;
  const DType type = scatter.combiner == Combiner::Set ? unsignedLike(target.dtype) : target.dtype;

  const Operand order = lowering.reserve(DType::I32, {m});
  sortIndices(lowering, indices, order, n);

  std::vector<int64_t> entries{m};
  int64_t foldedRows = 0;
  while (entries.back() > kScatterBlock) {
    entries.push_back(ceilDiv(entries.back(), kScatterBlock));
    foldedRows += entries.back();
  }
  const Operand folds = lowering.reserve(computeType(type), {foldedRows, width});

  const auto addPass = [&](size_t level) {
    const int64_t count = entries[level] * width;
    Dispatch& dispatch = lowering.add(Shader::Scatter, 4 * count);
    dispatch.specialize(type, scatter.combiner);
    dispatch.groups = ceilDiv(count, kGroupSize);
    dispatch.putAddress(level == 0 ? target : Operand{}, Access::Update);
    for (const Operand* operand : {&indices, &updates, &order}) dispatch.putAddress(*operand, Access::Read);
    dispatch.putAddress(folds, level == 0 ? Access::Read : Access::Update);
    dispatch.putDivisor(width);
    dispatch.put(n, m, count, level);
  };
  for (size_t level = 1; level < entries.size(); ++level) addPass(level);
  addPass(0);
}

}  // namespace scoria::vulkan
