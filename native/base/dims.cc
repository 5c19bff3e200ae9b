#include "base/dims.h"

namespace scoria {

int64_t checkShape(const Dims& shape) {
  // Empty shapes are bounded too, so that no stride or partial product overflows.
  int64_t nonzero = 1;
  bool overflows = false;
  for (const int64_t extent : shape) {
    require(extent >= 0, Status::Argument, "shape ", shape, " has a negative size");
    overflows |= extent > kMaxElements || __builtin_mul_overflow(nonzero, std::max<int64_t>(extent, 1), &nonzero);
  }
  const int64_t count = shape.contains(0) ? 0 : nonzero;
  require(!overflows && count <= kMaxElements, Status::Argument, "shape ", shape, " is past the limit of ",
          kMaxElements, " elements");
  return count;
}

int checkAxis(int64_t axis, int rank) {
  require(axis >= -rank && axis < rank, Status::Argument, "axis ", axis, " is out of range for rank ", rank);
  return static_cast<int>(axis < 0 ? axis + rank : axis);
}

Dims checkAxes(const Dims& axes, int rank) {
  Dims checked;
  for (const int64_t given : axes) {
    const int axis = checkAxis(given, rank);
    require(!checked.contains(axis), Status::Argument, "axis ", axis, " is repeated in ", axes);
    checked.push(axis);
  }
  return checked;
}

Dims otherAxes(const Dims& axes, int rank) {
  Dims others;
  for (int axis = 0; axis < rank; ++axis) {
    if (!axes.contains(axis)) others.push(axis);
  }
  return others;
}

Dims inversePermutation(const Dims& permutation) {
  Dims inverse = permutation;
  for (int i = 0; i < permutation.size(); ++i) inverse[permutation[i]] = i;
  return inverse;
}

Dims broadcastShapes(const Dims& a, const Dims& b) {
  if (a == b) return a;
  const Dims& shorter = a.size() < b.size() ? a : b;
  Dims shape = a.size() < b.size() ? b : a;
  for (int i = 0, axis = shape.size() - shorter.size(); i < shorter.size(); ++i, ++axis) {
    if (shape[axis] == 1) shape[axis] = shorter[i];
    require(shorter[i] == 1 || shorter[i] == shape[axis], Status::Shape, "shapes do not broadcast: left ", a,
            ", right ", b);
  }
  checkShape(shape);
  return shape;
}

}  // namespace scoria
