// Gathers and scatters, each with its own rule for indices out of range.
#include <cmath>

#include "ops/take.h"
#include "runtime/encoded.h"

namespace scoria::ops {
namespace {

// Indices for axis 0 of a tensor of that rank.
Tensor asColumn(Context& c, const Tensor& indices, int rank) {
  return reshape(c, indices, Dims::filled(rank, 1).with(0, indices.count()));
}

// A gradient needs the adjusted indices as a tensor.
Tensor adjust(Context& c, const Tensor& indices, int64_t extent, IndexRule rule) {
  return map(
      c, DType::I32, [&](Expr given) { return rule.apply(given, extent); }, indices);
}

void needSomeToGather(const Tensor& indices, int64_t extent) {
  require(extent > 0 || indices.count() == 0, Status::Shape, "cannot take elements from an empty axis");
}

// Slices along axis 0. A large table that is dense along that axis is transposed first if much of it is wanted, since
// each slice would otherwise read a cache line for every element.
Tensor takeSlices(Context& c, const Tensor& table, const Tensor& indices, double outside = 0) {
  const bool transposes =
      table.layout.strides[0] == 1 && table.count() >= 1 << 16 && 4 * indices.count() >= table.size(0);
  return take(c, transposes ? contiguous(c, table) : table, asColumn(c, indices, table.rank()), 0, outside);
}

Tensors runGather(Call& c) {
  needRank(c[0], 2, "table");
  needInteger(c[1]);
  if (hasEncodedRows(c[0]))
    return {decodeRows(c.context, c[0],
                       c.context.dense(c[1].dtype == DType::I32 ? c[1] : map(c.context, DType::I32, toIndex, c[1])))};
  return {takeSlices(c.context, c[0], c[1], isFloat(c[0].dtype) ? NAN : 0)};
}

Tensors runGatherLastDim(Call& c) {
  needRank(c[0], 2);
  needRank(c[1], 2, "indices");
  needInteger(c[1]);
  require(c[0].size(0) == c[1].size(0), Status::Shape, "the numbers of rows differ: input ", c[0].shape(), ", indices ",
          c[1].shape());
  require(c[0].size(1) > 0, Status::Shape, "the input ", c[0].shape(), " has no columns");
  return {take(c.context, c[0], c[1], 1)};
}

Tensors runGatherAxis(Call& call) {
  Context& c = call.context;
  const Tensor x = moveAxis(c, call[0], call.axis(call[0].rank()), 0);
  needInteger(call[1]);
  needRank(call[1], 1, "indices");
  needSomeToGather(call[1], x.size(0));
  return {takeSlices(c, x, adjust(c, call[1], x.size(0), {.clamps = true}))};
}

Tensors runScatterAxis(Call& call) {
  Context& c = call.context;
  const int axis = call.axis(call[0].rank());
  const Tensor x = moveAxis(c, call[0], axis, 0);
  needInteger(call[1]);
  needRank(call[1], 1, "indices");
  needSameDType(x, call[2]);
  needShape(call[2], x.shape().with(0, call[1].count()), "updates");
  return {moveAxis(c, put(c, x, asColumn(c, call[1], x.rank()), call[2], 0, call.combiner()), 0, axis)};
}

int checkAlongAxis(Call& c) {
  needInteger(c[1]);
  needRank(c[1], c[0].rank(), "indices");
  return c.axis(c[0].rank());
}

Tensors runTakeAlongAxis(Call& c) {
  const int axis = checkAlongAxis(c);
  needSomeToGather(c[1], c[0].size(axis));
  constexpr IndexRule kRule{.wraps = true, .clamps = true};
  if (!c.context.tracks(c[0])) return {takeUntracked(c.context, c[0], c[1], axis, kRule)};
  return {take(c.context, c[0], adjust(c.context, c[1], c[0].size(axis), kRule), axis)};
}

Tensors runPutAlongAxis(Call& call) {
  Context& c = call.context;
  const Tensor& x = call[0];
  const int axis = checkAlongAxis(call);
  const Dims shape = x.shape().with(axis, call[1].size(axis));
  needSameDType(x, call[2]);
  needBroadcast(call[1], shape, "indices");
  needBroadcast(call[2], shape, "values");
  constexpr IndexRule kRule{.wraps = true};
  const Tensor values = expand(c, call[2], shape);
  if (!c.tracks(x) && !c.tracks(values)) return {putUntracked(c, x, call[1], values, axis, call.combiner(), kRule)};
  return {put(c, x, adjust(c, call[1], x.size(axis), kRule), values, axis, call.combiner())};
}

}  // namespace

constinit const Op kGather{"Gather", Op::Composite, runGather};
constinit const Op kGatherLastDim{"GatherLastDim", Op::Composite, runGatherLastDim};
constinit const Op kGatherAxis{"Gather", Op::Composite, runGatherAxis};
constinit const Op kScatterAxis{"Scatter", Op::Composite, runScatterAxis};
constinit const Op kTakeAlongAxis{"TakeAlongAxis", Op::Composite, runTakeAlongAxis};
constinit const Op kPutAlongAxis{"PutAlongAxis", Op::Composite, runPutAlongAxis};

}  // namespace scoria::ops
