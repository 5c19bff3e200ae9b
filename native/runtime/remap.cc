#include "runtime/remap.h"

namespace scoria {
namespace {

Dims axesByFallingStride(const Layout& layout) {
  Dims axes = Dims::range(0, layout.rank());
  std::ranges::stable_sort(axes, std::greater(), [&](int64_t axis) { return std::abs(layout.strides[axis]); });
  return axes;
}

// Whether each axis steps past all that the finer ones reach, so that no element is visited twice.
bool isNested(const Layout& layout) {
  const Layout sorted = layout.permuted(axesByFallingStride(layout));
  int64_t reach = 0;
  for (int axis = sorted.rank() - 1; axis >= 0; --axis) {
    if (sorted.shape[axis] > 1 && std::abs(sorted.strides[axis]) <= reach) return false;
    reach += std::abs(sorted.strides[axis]) * (sorted.shape[axis] - 1);
  }
  return true;
}

}  // namespace

std::optional<Remap> Remap::find(Sweep producer, const Layout& produced, const Layout& consumed) {
  if (!isNested(produced)) return std::nullopt;
  producer.operands.push_back({.layout = produced});
  producer.permute(axesByFallingStride(produced));
  producer.coalesce();
  const Layout grid = producer.operands.back().layout;
  producer.operands.pop_back();
  if (std::ranges::any_of(grid.strides, [](int64_t stride) { return stride <= 0; })) return std::nullopt;

  // The producer's position for the consumer's first element.
  Dims first = grid.shape;
  int64_t rest = consumed.offset - grid.offset;
  for (int axis = 0; axis < grid.rank(); ++axis) {
    first[axis] = rest / grid.strides[axis];
    rest %= grid.strides[axis];
  }
  if (rest != 0) return std::nullopt;

  // Each split axis takes `steps` along one axis of the producer, `along`. They are found innermost first.
  Remap remap;
  Dims shape, along, steps;
  Dims lowest = first, highest = first;
  for (int parent = consumed.rank() - 1; parent >= 0; --parent) {
    int64_t factor = 1;
    do {
      int64_t extent = consumed.shape[parent] / factor;
      const int64_t stride = extent > 1 ? consumed.strides[parent] * factor : 0;
      int axis = 0;
      int64_t step = 0;
      if (stride != 0) {
        while (axis < grid.rank() && grid.strides[axis] > std::abs(stride)) ++axis;
        if (axis == grid.rank() || stride % grid.strides[axis] != 0) return std::nullopt;
        step = stride / grid.strides[axis];
        const int64_t fitting = step > 0 && grid.shape[axis] % step == 0 ? grid.shape[axis] / step : 0;
        if (fitting > 1 && extent > fitting && extent % fitting == 0) extent = fitting;
        (step < 0 ? lowest : highest)[axis] += step * (extent - 1);
      }
      if (shape.size() == kMaxRank) return std::nullopt;
      shape = shape.inserted(0, extent);
      along = along.inserted(0, axis);
      steps = steps.inserted(0, step);
      remap.parents_ = remap.parents_.inserted(0, parent);
      remap.factors_ = remap.factors_.inserted(0, factor);
      factor *= extent;
    } while (factor < consumed.shape[parent]);
  }
  for (int axis = 0; axis < grid.rank(); ++axis) {
    if (lowest[axis] < 0 || highest[axis] >= grid.shape[axis]) return std::nullopt;
  }

  for (Operand& operand : producer.operands) {
    Layout moved{shape, steps, operand.layout.offset};
    for (int axis = 0; axis < grid.rank(); ++axis) moved.offset += first[axis] * operand.layout.strides[axis];
    for (int axis = 0; axis < shape.size(); ++axis) moved.strides[axis] *= operand.layout.strides[along[axis]];
    operand.layout = moved;
  }
  producer.shape = shape;
  remap.producer_ = std::move(producer);
  remap.oneToOne_ = consumed.count() == produced.count() && isNested(consumed);
  return remap;
}

Layout Remap::split(const Layout& layout) const {
  Layout result{producer_.shape, layout.strides.select(parents_), layout.offset};
  for (int axis = 0; axis < result.rank(); ++axis) result.strides[axis] *= factors_[axis];
  return result;
}

Sweep Remap::split(Sweep consumer) const {
  consumer.shape = producer_.shape;
  for (Operand& operand : consumer.operands) operand.layout = split(operand.layout);
  return consumer;
}

int Remap::splitRank(int axes) const {
  return static_cast<int>(std::ranges::count_if(parents_, [&](int64_t parent) { return parent < axes; }));
}

}  // namespace scoria
