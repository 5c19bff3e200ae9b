// Sorts, top-k and arg-reductions: all one kernel that finds positions. Values are taken at those, unless
// the back end can sort them directly.
#include "ops/compose.h"

namespace scoria::ops {
namespace {

Tensor launchSort(Context& c, Sort sort, const Tensor& x, int axis, int64_t kept) {
  const int last = x.rank() - 1;
  const Tensor keys = c.dense(moveAxis(c, x, axis, last));
  const Tensor result = c.empty(sort.values ? x.dtype : DType::I32, keys.shape().with(last, kept));
  const int64_t rows = keys.shape().slice(0, last).product();
  sort.keys = keys.operand({rows, keys.size(last)});
  sort.result = result.operand({rows, kept}, Access::Write);
  c.launch({sort});
  return c.dense(moveAxis(c, result, last, axis));
}

int64_t columnsAfter(const Tensor& x, int axis) { return x.shape().slice(axis + 1, x.rank()).product(); }

// Whether the first of each line along an outer axis can be found without a transposed copy. Each line is one thread's,
// so there must be many.
bool suitsColumns(Context& c, const Sort& sort, const Tensor& x, int axis) {
  return c.backend().extendsSort() && (sort.descending || sort.nanFirst) && x.dtype == DType::F32 &&
         x.layout.isDense() && columnsAfter(x, axis) >= Sort::kFewestColumns &&
         x.shape().without(axis).product() >= 256;
}

Tensor findInColumns(Context& c, Sort sort, const Tensor& x, int axis) {
  const int64_t rows = x.shape().slice(0, axis).product(), columns = columnsAfter(x, axis);
  Tensor result = c.empty(DType::I32, x.shape().with(axis, 1));
  sort.columns = true;
  sort.keys = x.operand({rows, x.size(axis), columns});
  sort.result = result.operand({rows, columns}, Access::Write);
  c.launch({sort});
  return result;
}

Tensors runOrder(Call& c) {
  const int axis = c.axis(c[0].rank());
  const int64_t kept = c.integer();
  const Sort sort{c.flag(), c.flag()};
  if (kept == 1 && suitsColumns(c.context, sort, c[0], axis)) return {findInColumns(c.context, sort, c[0], axis)};
  return {launchSort(c.context, sort, c[0], axis, kept)};
}

Tensor sortedPositions(Call& c, int axis) { return order(c.context, c[0], axis, c[0].size(axis), c.flag()); }

Tensors runSort(Call& c) {
  const int axis = c.axis(c[0].rank());
  if (c.context.backend().extendsSort() && !c.context.tracks(c[0])) {
    return {launchSort(c.context, {.descending = c.flag(), .values = true}, c[0], axis, c[0].size(axis))};
  }
  return {take(c.context, c[0], sortedPositions(c, axis), axis)};
}

// Attributes: k, the axis, whether to take the largest, and whether a k past the extent is cut to it.
Tensors runTopK(Call& c) {
  const Tensor& x = c[0];
  int64_t k = c.integer();
  const int axis = c.axis(x.rank());
  const bool largest = c.flag();
  if (c.flag()) {
    require(x.size(axis) > 0, Status::Shape, "axis ", axis, " of ", x.shape(), " is empty");
    k = std::min(k, x.size(axis));
  }
  require(k >= 0 && k <= x.size(axis), Status::Argument, "k is ", k, ", but axis ", axis, " of ", x.shape(),
          " allows 0 to ", x.size(axis));
  const Tensor indices = order(c.context, x, axis, k, largest);
  return {take(c.context, x, indices, axis), indices};
}

// Attributes: the axis, and whether to find the largest.
Tensors runArgExtreme(Call& c) {
  const Tensor& x = c[0];
  const int axis = c.axis(x.rank());
  require(x.size(axis) > 0, Status::Shape, "axis ", axis, " of ", x.shape(), " is empty");
  return {reshape(c.context, order(c.context, x, axis, 1, c.flag(), true), x.shape().without(axis))};
}

// Inputs: the logits, the labels, and optionally a mask.
Tensors runAccuracyCount(Call& c) {
  const Tensor& logits = c[0];
  needFloat(logits, "logits");
  needLeastRank(logits, 2, "logits");
  needElements(logits, "logits");
  needInteger(c[1], "labels");
  Sweep sweep{logits.shape().without(logits.rank() - 1)};
  needShape(c[1], sweep.shape, "labels");
  if (c.inputs.size() > 2) {
    needFloat(c[2], "mask");
    needShape(c[2], sweep.shape, "mask");
  }
  const Tensor predicted = c.context.call(kArgExtreme, {logits}, -1, true);
  Expr correct = equal(sweep.load(predicted.operand()), toIndex(sweep.load(c[1].operand())));
  if (c.inputs.size() > 2) correct = both(correct, differ(sweep.load(c[2].operand()), 0));
  const Tensor count =
      fold(c.context, std::move(sweep), correct, Combiner::Add, Dims::range(0, predicted.rank()), DType::U32);
  return {reshape(c.context, count, {1})};
}

}  // namespace

constinit const Op kOrder{"Order", Op::Opaque, runOrder};
constinit const Op kArgsort{"Argsort", Op::Opaque,
                            [](Call& c) -> Tensors { return {sortedPositions(c, c.axis(c[0].rank()))}; }};
constinit const Op kSort{"Sort", Op::Composite, runSort};
constinit const Op kTopK{"TopK", Op::Composite, runTopK};
constinit const Op kArgExtreme{"ArgExtreme", Op::Opaque, runArgExtreme};
constinit const Op kAccuracyCount{"AccuracyCount", Op::Opaque, runAccuracyCount};

}  // namespace scoria::ops
