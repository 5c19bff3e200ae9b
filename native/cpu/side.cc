#include "cpu/side.h"

#include <utility>

namespace scoria::cpu {

void listOffsets(const Layout& axes, Range range, int64_t* out) {
  const int last = axes.rank() - 1;
  std::array<int64_t, kMaxRank> position{range.begin};
  int64_t base = 0;
  for (int axis = last; axis > 0; --axis) {
    position[axis] = position[0] % axes.shape[axis];
    position[0] /= axes.shape[axis];
  }
  for (int axis = 0; axis < last; ++axis) base += position[axis] * axes.strides[axis];

  const int64_t stride = axes.strides[last];
  for (int64_t left = lengthOf(range); left > 0; position[last] = 0) {
    const int64_t run = std::min(left, axes.shape[last] - position[last]);
    for (int64_t i = 0, offset = base + position[last] * stride; i < run; ++i, offset += stride) *out++ = offset;
    left -= run;
    for (int axis = last - 1; axis >= 0; --axis) {
      base += axes.strides[axis];
      if (++position[axis] < axes.shape[axis]) break;
      base -= std::exchange(position[axis], 0) * axes.strides[axis];
    }
  }
}

const std::byte* Side::pickedAt(int64_t outer, int64_t depth) const {
  const Operand& table = picking->left;
  // Read once: another thread may be writing the picks.
  const int64_t row = __atomic_load_n(dataOf<const int32_t>(picking->picks) + outer, __ATOMIC_RELAXED);
  return row >= 0 && row < table.pickExtent ? data + (row * table.pickStride + depth) * sizeOf(dtype) : nullptr;
}

void Side::gather(std::byte* to, Range rows, Range depth) const {
  const int64_t rowBytes = lengthOf(depth) * sizeOf(computeType(dtype));
  for (int64_t row = rows.begin; row < rows.end; ++row, to += rowBytes) {
    if (const std::byte* from = pickedAt(row, depth.begin))
      transfer.load(to, {const_cast<std::byte*>(from), 0, 1, 1, lengthOf(depth)});
    else std::memset(to, 0, rowBytes);
  }
}

}  // namespace scoria::cpu
