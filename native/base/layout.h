#pragma once

#include <optional>

#include "base/dims.h"

namespace scoria {

// A half-open range of elements or bytes.
struct Range {
  int64_t begin = 0;
  int64_t end = 0;
  bool overlaps(const Range& other) const { return std::max(begin, other.begin) < std::min(end, other.end); }
};

// Where each element of a view lies in its storage. Strides and the offset count elements.
struct Layout {
  Dims shape;
  Dims strides;
  int64_t offset = 0;

  static Layout dense(const Dims& shape, int64_t offset = 0);

  int rank() const { return shape.size(); }
  int64_t count() const { return shape.product(); }
  bool isDense() const;
  // The elements between the lowest and the highest that the view reaches.
  Range span() const;
  // Whether both reach the same element at every position.
  bool sameElements(const Layout& other) const;
  // The offset of the element at a row-major position.
  int64_t locate(int64_t position) const;

  Layout permuted(const Dims& axes) const { return {shape.select(axes), strides.select(axes), offset}; }
  Layout narrowed(int axis, int64_t start, int64_t length, int64_t step = 1) const;
  // Trailing axes are aligned. The shapes must be known to broadcast.
  Layout broadcast(const Dims& target) const;
  // The same elements in the same order under another shape, if strides can say that.
  std::optional<Layout> reshaped(const Dims& target) const;
  // The same elements in the same order under as few axes as possible, and at least one.
  Layout collapsed() const;
};

}  // namespace scoria
