#include "base/layout.h"

namespace scoria {

Layout Layout::dense(const Dims& shape, int64_t offset) {
  Layout layout{shape, shape, offset};
  int64_t pitch = 1;
  for (int axis = shape.size() - 1; axis >= 0; --axis) {
    layout.strides[axis] = pitch;
    pitch *= std::max<int64_t>(shape[axis], 1);
  }
  return layout;
}

bool Layout::isDense() const {
  int64_t pitch = 1;
  for (int axis = rank() - 1; axis >= 0; --axis) {
    if (shape[axis] != 1 && strides[axis] != pitch) return shape.contains(0);
    pitch *= shape[axis];
  }
  return true;
}

Range Layout::span() const {
  Range range{offset, offset + 1};
  for (int axis = 0; axis < rank(); ++axis) {
    if (shape[axis] == 0) return {offset, offset};
    const int64_t reach = (shape[axis] - 1) * strides[axis];
    (reach < 0 ? range.begin : range.end) += reach;
  }
  return range;
}

bool Layout::sameElements(const Layout& other) const {
  if (offset != other.offset || shape != other.shape) return false;
  for (int axis = 0; axis < rank(); ++axis) {
    if (shape[axis] > 1 && strides[axis] != other.strides[axis]) return false;
  }
  return true;
}

int64_t Layout::locate(int64_t position) const {
  int64_t at = offset;
  for (int axis = rank() - 1; axis > 0; --axis) {
    at += position % shape[axis] * strides[axis];
    position /= shape[axis];
  }
  return rank() > 0 ? at + position * strides[0] : at;
}

Layout Layout::narrowed(int axis, int64_t start, int64_t length, int64_t step) const {
  Layout layout = *this;
  layout.shape[axis] = length;
  if (length > 0) layout.offset += start * strides[axis];
  if (length > 1) layout.strides[axis] *= step;
  return layout;
}

Layout Layout::broadcast(const Dims& target) const {
  Layout layout{target, Dims::filled(target.size(), 0), offset};
  for (int i = 0, axis = target.size() - rank(); i < rank(); ++i, ++axis) {
    if (shape[i] != 1) layout.strides[axis] = strides[i];
  }
  return layout;
}

Layout Layout::collapsed() const {
  Layout layout{{}, {}, offset};
  for (int axis = 0; axis < rank(); ++axis) {
    if (shape[axis] == 1) continue;
    if (!layout.shape.empty() && layout.strides.back() == strides[axis] * shape[axis]) {
      layout.shape.back() *= shape[axis];
      layout.strides.back() = strides[axis];
    } else {
      layout.shape.push(shape[axis]);
      layout.strides.push(strides[axis]);
    }
  }
  return layout.shape.empty() ? dense({1}, offset) : layout;
}

std::optional<Layout> Layout::reshaped(const Dims& target) const {
  if (isDense()) return dense(target, offset);
  const Layout runs = collapsed();
  Layout layout{target, target, offset};
  int run = runs.rank() - 1;
  int64_t used = 1;
  for (int axis = target.size() - 1; axis >= 0; --axis) {
    if (used == runs.shape[run] && run > 0) {
      --run;
      used = 1;
    }
    layout.strides[axis] = runs.strides[run] * used;
    used *= target[axis];
    if (runs.shape[run] % used != 0) return std::nullopt;
  }
  return layout;
}

}  // namespace scoria
