#include "cpu/evaluator.h"

#include <utility>

namespace scoria::cpu {
namespace {

using Level = Script::Level;
using Action = Script::Action;

bool isDense(const Block& block) {
  return (block.colStride == 1 || block.cols == 1) && (block.rowStride == block.cols || block.rows == 1);
}

void writeOffsets(int32_t* out, int64_t first, const Block& block) {
  for (int64_t row = 0; row < block.rows; ++row) {
    int64_t offset = first + row * block.rowStride;
    for (int64_t col = 0; col < block.cols; ++col, offset += block.colStride) *out++ = static_cast<int32_t>(offset);
  }
}

}  // namespace

Evaluator::Evaluator(const Script& script, Workspace& space, bool streams)
    : script_(script),
      registers_(space.take(script.registerBytes)),
      values_(space.take<const void*>(std::ssize(script.steps) + 1) + 1),
      offsets_(space.take<int64_t>(2 * std::ssize(script.ports))),
      advances_(offsets_ + script.ports.size()),
      links_(space.take<Link>(std::ssize(script.bonds))),
      streams_(streams),
      wanted_(streams && script.computeSteps > 0 ? space.take<Lines>(std::ssize(script.ports)) : nullptr) {
  values_[-1] = nullptr;  // what an absent argument reads
  std::fill_n(offsets_, 2 * script.ports.size(), 0);
  for (size_t i = 0; i < script.steps.size(); ++i) {
    const Script::Step& step = script.steps[i];
    values_[i] = registers_ + step.offset;
    if (!step.once) continue;
    values_[i] =
        execute(step, step.level == Level::PerRow ? Extent{script.capacity, 1} : Extent{1, script.capacity}, {});
  }
}

inline void Evaluator::moveTo(const Dims& origin, Extent tile) {
  fetching_ = wantedEnd_ = wanted_;
  fetchedBytes_ = 0;
  int64_t bytes = 0;
  int64_t* offset = offsets_;
  for (const Script::Port& port : script_.ports) {
    const int64_t before = *offset;
    int64_t now = 0;
    for (int axis = 0; axis < origin.size(); ++axis) now += origin[axis] * port.operand->layout.strides[axis];
    int64_t& advance = advances_[offset - offsets_];
    *offset++ = now;
    if (!streams_) continue;
    advance = std::max<int64_t>(now - before, 0) * port.size;
    if (wanted_ == nullptr || advance == 0 || port.colStride != 1 || port.data == nullptr || port.operand->picks())
      continue;
    advance = 0;
    const bool joined = port.rowStride == tile.cols;
    Lines& lines = *wantedEnd_++ = {reinterpret_cast<uintptr_t>(port.data) + (2 * now - before) * port.size,
                                    joined || port.rowStride == 0 ? 1 : tile.rows, port.rowStride * port.size,
                                    (joined ? tile.rows : 1) * tile.cols * port.size};
    bytes += lines.rows * roundUp(lines.bytes, kCacheLine);
  }
  if (bytes > 0)
    linesPerStep_ = static_cast<uint32_t>(bytes / kCacheLine) / static_cast<uint32_t>(script_.computeSteps) + 1;
}

// A core has few misses in flight at once, so the lines are asked for in helpings between the steps.
inline void Evaluator::fetchSome() {
  for (int64_t budget = linesPerStep_ * kCacheLine; budget > 0 && fetching_ != wantedEnd_;) {
    Lines& lines = *fetching_;
    const int64_t end = std::min(lines.bytes, fetchedBytes_ + budget);
    budget -= end - fetchedBytes_;
    int64_t at = fetchedBytes_;
    for (; at < end; at += kCacheLine) __builtin_prefetch(reinterpret_cast<const void*>(lines.row + at), 0, 2);
    fetchedBytes_ = at < lines.bytes ? at : 0;
    if (at < lines.bytes) return;
    lines.row += lines.pitch;
    if (--lines.rows == 0) ++fetching_;
  }
}

const void* Evaluator::run(const Dims& origin, int64_t rows, int64_t cols, const Products& products) {
  moveTo(origin, {rows, cols});
  for (const int16_t at : script_.everyTile) {
    const Script::Step& step = script_.steps[at];
    if (step.action == Action::Chain) {
      runChain(static_cast<int64_t>(step.bits), {rows, cols});
      continue;
    }
    if (step.action == Action::Compute && step.level == Level::Full) fetchSome();
    values_[at] = execute(step, {rows, cols}, products);
  }
  return values_[script_.result];
}

void Evaluator::runChain(int64_t first, Extent tile) {
  bool flat = true;
  Link* link = links_;
  for (const Script::Bond* bond = &script_.bonds[first]; bond->op != Link::End; ++bond, ++link) {
    if (bond->port >= 0) {
      const Script::Port& port = script_.ports[bond->port];
      *link = {bond->op, false, reinterpret_cast<float*>(port.data) + offsets_[bond->port], port.rowStride,
               std::exchange(advances_[bond->port], 0)};
      flat &= port.rowStride == tile.cols;
    } else if (bond->value >= 0) {
      const Level level = script_.steps[bond->value].level;
      *link = {bond->op, level != Level::Full, static_cast<float*>(const_cast<void*>(values_[bond->value])),
               level == Level::Full     ? tile.cols
               : level == Level::PerRow ? 1
                                        : 0};
      flat &= level != Level::PerRow;
    } else {
      link->op = bond->op;
    }
  }
  link->op = Link::End;
  script_.simd.chain(links_, flat ? 1 : tile.rows, flat ? tile.rows * tile.cols : tile.cols);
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
  // The rows lie anywhere, so the waits for their lines should overlap. The processor follows a long one by itself.
  const int64_t fetched = std::min<int64_t>(from.cols * port.size, 1024);
  for (int64_t row = 1; row < from.rows; ++row) {
    const uintptr_t start =
        reinterpret_cast<uintptr_t>(from.data) +
        static_cast<uintptr_t>(__atomic_load_n(index + row, __ATOMIC_RELAXED)) * port.operand->pickStride * port.size;
    for (int64_t at = 0; at < fetched; at += kCacheLine)
      __builtin_prefetch(reinterpret_cast<const void*>(start + at), 0, 2);
  }
  for (int64_t row = 0; row < from.rows; ++row) {
    // Read once: another thread may be writing the indices.
    const int64_t at = __atomic_load_n(index + row, __ATOMIC_RELAXED);
    if (at < 0 || at >= port.operand->pickExtent) {
      std::memcpy(out + row * rowBytes, outside + row * rowBytes, rowBytes);
      continue;
    }
    auto* source =
        static_cast<std::byte*>(from.data) + (row * from.rowStride + at * port.operand->pickStride) * port.size;
    port.transfer.load(out + row * rowBytes, {source, 0, from.colStride, 1, from.cols});
  }
}

[[gnu::always_inline]] inline const void* Evaluator::execute(const Script::Step& step, Extent tile,
                                                             const Products& products) {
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
  if (step.action == Action::Product) return products[step.bits];
  if (step.action == Action::Scalar) return &step.bits;
  if (step.action == Action::Spread) {
    void* source = const_cast<void*>(first);
    const bool byRow = script_.steps[step.args[0]].level == Level::PerRow;
    script_.simd.transfer(step.type).load(
        out, byRow ? Block{source, 1, 0, tile.rows, tile.cols} : Block{source, 0, 0, 1, count});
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
