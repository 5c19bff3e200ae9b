#include "autograd/pieces.h"

#include <map>
#include <utility>

#include "ops/compose.h"
#include "ops/windows.h"

namespace scoria {
namespace {

// Equal for pieces that one scatter can take together.
std::vector<int64_t> kindOf(const Piece& piece) {
  const int axis = std::max(piece.axis, 0);
  return Attributes::of(piece.window.shape, piece.window.strides, piece.window.offset, piece.axis, piece.indices.dtype,
                        piece.indices.shape().with(axis, 0))
      .integers;
}

Tensor joined(Context& c, const std::vector<Piece>& pieces, Tensor Piece::*field, int axis) {
  Tensors all;
  for (const Piece& piece : pieces) all.push_back(piece.*field);
  return all.size() == 1 ? all[0] : c.call(ops::kConcat, all, axis);
}

// Returns a tensor of their window's shape.
Tensor scatter(Context& c, const std::vector<Piece>& pieces) {
  const Piece& first = pieces[0];
  const int axis = std::max(first.axis, 0);
  const Dims shape = first.axis == Piece::kFlattened ? Dims{first.window.count()} : first.window.shape;
  const Tensor zeros = ops::uniform(c, first.values.dtype, shape, 0);
  const Tensor indices = joined(c, pieces, &Piece::indices, axis);
  const Tensor sums = ops::put(c, zeros, indices, joined(c, pieces, &Piece::values, axis), axis, Combiner::Add);
  return ops::reshape(c, sums, first.window.shape);
}

}  // namespace

void Pieces::add(Context& context, Piece piece, Tensor& total) {
  if (!piece.indices && piece.window.isDense() && piece.window.count() == shape_.product()) {
    const Tensor whole = ops::reshape(context, piece.values, shape_);
    total = total ? context.call(ops::kAdd, {total, whole}) : whole;
    return;
  }
  waiting_ += piece.values.count();
  if (piece.indices) {
    indexed_.push_back(std::move(piece));
  } else {
    parts_.push_back(std::move(piece.values));
    windows_.push_back(piece.window);
  }
  if (waiting_ >= shape_.product()) settle(context, total);
}

void Pieces::scatterIndexed(Context& context, Tensor& total) {
  std::map<std::vector<int64_t>, std::vector<Piece>> kinds;
  for (Piece& piece : std::exchange(indexed_, {})) {
    waiting_ -= piece.values.count();
    kinds[kindOf(piece)].push_back(std::move(piece));
  }
  for (const auto& [kind, pieces] : kinds) add(context, {pieces[0].window, scatter(context, pieces)}, total);
}

void Pieces::settle(Context& context, Tensor& total) {
  scatterIndexed(context, total);
  if (!parts_.empty())
    total = ops::assemble(context, shape_, total, std::exchange(parts_, {}), std::exchange(windows_, {}));
  waiting_ = 0;
}

}  // namespace scoria
