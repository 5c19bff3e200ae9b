#include "cpu/evaluator.h"

namespace scoria::cpu {
namespace {

using Level = Script::Level;
using Action = Script::Action;

bool isDense(const Block& block) {
  return (block.colStride == 1 || block.cols == 1) && (block.rowStride == block.cols || block.rows == 1);
}

void writeOffsets(int32_t* out, int64_t first, const Block& block) {
  for (int64_t row = 0; row < block.rows; ++row) {
    for (int64_t col = 0; col < block.cols; ++col) {
      *out++ = static_cast<int32_t>(first + row * block.rowStride + col * block.colStride);
    }
  }
}

}  // namespace

Evaluator::Evaluator(const Script& script, Workspace& space)
    : script_(script),
      registers_(space.take(script.registerBytes)),
      values_(space.take<const void*>(std::ssize(script.steps) + 1) + 1),
      offsets_(space.take<int64_t>(std::ssize(script.ports))) {
  values_[-1] = nullptr;  // what an absent argument reads
  std::fill_n(offsets_, script.ports.size(), 0);
  for (size_t i = 0; i < script.steps.size(); ++i) {
    const Script::Step& step = script.steps[i];
    if (!step.once) continue;
    values_[i] = execute(step, step.level == Level::PerRow ? Extent{script.capacity, 1} : Extent{1, script.capacity},
                         nullptr);
  }
}

const void* Evaluator::run(const Dims& origin, int64_t rows, int64_t cols, const void* product) {
  for (size_t p = 0; p < script_.ports.size(); ++p) {
    const Dims& strides = script_.ports[p].operand->layout.strides;
    int64_t offset = 0;
    for (int axis = 0; axis < origin.size(); ++axis) offset += origin[axis] * strides[axis];
    offsets_[p] = offset;
  }
  const void** value = values_;
  for (const Script::Step& step : script_.steps) {
    if (!step.once) *value = execute(step, {rows, cols}, product);
    ++value;
  }
  return values_[script_.result];
}

// A value that is the same across each row is held as one row, with an element for each.
inline Block Evaluator::blockOf(int port, Level level, Extent tile) const {
  const Script::Port& at = script_.ports[port];
  void* data = at.data == nullptr ? nullptr : at.data + offsets_[port] * at.size;
  if (level == Level::Full) return {data, at.rowStride, at.colStride, tile.rows, tile.cols};
  return {data, 0, at.rowStride, 1, level == Level::PerRow ? tile.rows : 1};
}

void Evaluator::pickRows(const Script::Step& step, const Block& from, std::byte* out) const {
  const Script::Port& port = script_.ports[step.port];
  const auto* index = static_cast<const int32_t*>(values_[step.args[0]]);
  const auto* outside = static_cast<const std::byte*>(values_[step.args[1]]);
  const int64_t rowBytes = from.cols * sizeOf(step.type);
  for (int64_t row = 0; row < from.rows; ++row) {
    // Read once: another thread may be writing the indices.
    const int64_t at = __atomic_load_n(index + row, __ATOMIC_RELAXED);
    if (at < 0 || at >= port.operand->pickExtent) {
      std::memcpy(out + row * rowBytes, outside + row * rowBytes, rowBytes);
      continue;
    }
    auto* source = static_cast<std::byte*>(from.data) + (row * from.rowStride + at * port.operand->pickStride) * port.size;
    port.transfer.load(out + row * rowBytes, {source, 0, from.colStride, 1, from.cols});
  }
}

[[gnu::always_inline]] inline const void* Evaluator::execute(const Script::Step& step, Extent tile,
                                                             const void* product) {
  void* out = registers_ + step.offset;
  if (step.sink >= 0) {
    const Block target = blockOf(step.sink, Level::Full, tile);
    if (isDense(target)) out = target.data;
  }
  const void* first = values_[step.args[0]];
  const int64_t count = step.level == Level::Full ? tile.rows * tile.cols : step.level == Level::PerRow ? tile.rows : 1;
  if (step.action == Action::Compute) {
    step.primitive(out, first, values_[step.args[1]], values_[step.args[2]], count);
    return out;
  }
  if (step.action == Action::Product) return product;
  if (step.action == Action::Scalar) return &step.bits;
  if (step.action == Action::Spread) {
    void* source = const_cast<void*>(first);
    const bool byRow = script_.steps[step.args[0]].level == Level::PerRow;
    script_.simd.transfer(step.type).load(out, byRow ? Block{source, 1, 0, tile.rows, tile.cols}
                                                     : Block{source, 0, 0, 1, count});
    return out;
  }

  const Script::Port& port = script_.ports[step.port];
  const Block block = blockOf(step.port, step.level, tile);
  switch (step.action) {
    case Action::Load:
      if (step.inPlace && isDense(block)) return block.data;
      port.transfer.load(out, block);
      break;
    case Action::Store:
      if (first != block.data) port.transfer.store(block, first);
      break;
    case Action::Pick:
      port.transfer.pick(out, block, static_cast<const int32_t*>(first), port.operand->pickExtent,
                         port.operand->pickStride, values_[step.args[1]]);
      break;
    case Action::PickRows: pickRows(step, block, static_cast<std::byte*>(out)); break;
    default: writeOffsets(static_cast<int32_t*>(out), port.operand->layout.offset + offsets_[step.port], block);
  }
  return out;
}

}  // namespace scoria::cpu
