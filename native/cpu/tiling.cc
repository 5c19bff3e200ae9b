#include "cpu/tiling.h"

namespace scoria::cpu {
namespace {

// The best axis by a score, the later one on ties; -1 if there is none.
template <class Score>
int bestAxis(int rank, int except, const Score& score) {
  int best = -1;
  for (int axis = 0; axis < rank; ++axis) {
    if (axis != except && (best < 0 || score(axis) >= score(best))) best = axis;
  }
  return best;
}

// Roughly how many elements move in whole vectors if tiles run along that axis.
int64_t denseTraffic(const Sweep& sweep, int axis) {
  int64_t traffic = 0;
  for (const Operand& operand : sweep.operands) {
    if (operand.buffer == nullptr || operand.layout.strides[axis] != 1) continue;
    int64_t elements = operand.writes() ? 3 : 2;
    for (int i = 0; i < sweep.shape.size(); ++i) {
      if (operand.layout.strides[i] != 0 || operand.picks()) elements *= sweep.shape[i];
    }
    traffic += elements;
  }
  return traffic;
}

}  // namespace

TileAxes TileAxes::of(const Sweep& sweep) {
  const Dims& shape = sweep.shape;
  if (shape.size() < 2) return {-1, shape.size() - 1};

  constexpr int64_t kShortestRow = 16;
  TileAxes axes;
  axes.col = bestAxis(shape.size(), -1, [&](int axis) {
    return std::pair(std::min(shape[axis], kShortestRow), denseTraffic(sweep, axis));
  });
  const auto transposed = [&](int axis) {
    return std::ranges::any_of(sweep.operands, [&](const Operand& operand) {
      return operand.buffer != nullptr && operand.layout.strides[axis] == 1 && operand.layout.strides[axes.col] > 1;
    });
  };
  constexpr int64_t kEnoughElements = 1024;
  axes.row = bestAxis(shape.size(), axes.col, [&](int axis) {
    return std::pair(transposed(axis), std::min(shape[axis] * shape[axes.col], kEnoughElements));
  });
  axes.square = transposed(axes.row);
  return axes;
}

Tiling::Tiling(const Sweep& sweep, TileAxes axes, int64_t capacity)
    : axes_(axes), shape_(sweep.shape), extent_(Dims::filled(shape_.size(), 1)), grid_(shape_) {
  if (axes.col < 0) return;
  const int64_t leastRows = axes.square ? std::min<int64_t>(shape_[axes.row], capacity >= 2048 ? 64 : 16) : 1;
  const int64_t cols = std::min(shape_[axes.col], capacity / leastRows);
  extent_[axes.col] = cols;
  grid_[axes.col] = ceilDiv(shape_[axes.col], cols);
  if (axes.row < 0) return;
  // A single long row is read in place, while several with gaps between them must be copied together.
  const bool gaps = std::ranges::any_of(sweep.operands, [&](const Operand& operand) {
    const Dims& strides = operand.layout.strides;
    return operand.buffer != nullptr && !operand.picks() && strides[axes.col] == 1 && strides[axes.row] != cols;
  });
  if (gaps && cols >= 256 && !axes.square) return;
  extent_[axes.row] = std::min(shape_[axes.row], capacity / cols);
  grid_[axes.row] = ceilDiv(shape_[axes.row], extent_[axes.row]);
}

void Tiling::place(Dims& origin, int first, int last, int64_t index) const {
  for (int axis = last - 1; axis >= first; --axis) {
    origin[axis] = index % grid_[axis] * extent_[axis];
    index /= grid_[axis];
  }
}

}  // namespace scoria::cpu
