#pragma once

#include "kernel/sweep.h"

namespace scoria::cpu {

// The two axes along which a sweep is cut into tiles that stay in the first-level cache. An absent axis is -1.
struct TileAxes {
  int row = -1;
  int col = -1;
  bool square = false;  // some operand is dense along the rows, so a tile must be long both ways

  // Follows the memory order of the operands, where that leaves rows long enough for SIMD.
  static TileAxes of(const Sweep& sweep);
};

// A shape cut into tiles of at most `capacity` elements.
class Tiling {
 public:
  Tiling(const Sweep& sweep, TileAxes axes, int64_t capacity);

  // The number of tiles over axes first..last-1.
  int64_t count(int first, int last) const { return grid_.slice(first, last).product(); }
  // Sets those axes of `origin` to the corner of one of these tiles.
  void place(Dims& origin, int first, int last, int64_t index) const;
  // Moves to the next tile's corner, in the same order.
  void advance(Dims& origin, int first, int last) const {
    for (int axis = last - 1; axis >= first; --axis) {
      origin[axis] += extent_[axis];
      if (origin[axis] < shape_[axis]) return;
      origin[axis] = 0;
    }
  }

  int64_t rows(const Dims& origin) const { return lengthAt(origin, axes_.row); }
  int64_t cols(const Dims& origin) const { return lengthAt(origin, axes_.col); }
  int64_t tileElements() const { return extent_.product(); }

 private:
  int64_t lengthAt(const Dims& origin, int axis) const {
    return axis < 0 ? 1 : std::min(extent_[axis], shape_[axis] - origin[axis]);
  }

  TileAxes axes_;
  Dims shape_;
  Dims extent_;
  Dims grid_;
};

}  // namespace scoria::cpu
