#pragma once

#include "runtime/engine.h"

namespace scoria {

class Node;
struct Fault;

// Shared, mutable memory. Inside a trace it has no memory yet, only a size.
class Storage : public Buffer, public std::enable_shared_from_this<Storage> {
 public:
  Storage(std::shared_ptr<Engine> owner, int64_t size, uint64_t traceId = 0)
      : Buffer(traceId == 0 ? owner->pool.allocate(size) : Buffer{0, size}), engine(std::move(owner)), trace(traceId) {}
  // Memory that is not the pool's, and lasts as long as its lender.
  Storage(std::shared_ptr<Engine> owner, const Buffer& memory, std::shared_ptr<const void> lender)
      : Buffer(memory), engine(std::move(owner)), trace(0), lender_(std::move(lender)) {}
  Storage(const Storage&) = delete;
  Storage& operator=(const Storage&) = delete;
  ~Storage() {
    if (trace == 0 && !lender_) engine->pool.release(*this);
  }

  const std::shared_ptr<Engine> engine;
  std::atomic<uint64_t> trace;        // the trace that it belongs to, or zero
  std::atomic<uint64_t> version = 0;  // counts writes in place
  bool inTurn = false;                // a plan's run is writing it; guarded in turn.cc
  std::atomic<bool> blank = false;    // a gradient's accumulator that nothing has written since it was cleared
  std::atomic<bool> hasFault = false;
  std::shared_ptr<Fault> fault;  // the checks that its values depend on; guarded in fault.cc
  const uint64_t id = ++lastId;
  Format format = Format::Dense;  // set before it is shared. Encoded storage is never written.

 private:
  std::shared_ptr<const void> lender_;
  static inline std::atomic<uint64_t> lastId = 0;
};

// Where a tensor's gradient goes: to one output of a recorded op, or to a leaf.
struct GradientEdge {
  std::shared_ptr<Node> node;
  int output = 0;
  explicit operator bool() const { return node != nullptr; }
};

struct Tensor {
  std::shared_ptr<Storage> storage;
  DType dtype = DType::F32;
  Layout layout;
  GradientEdge edge;

  explicit operator bool() const { return storage != nullptr; }
  const Dims& shape() const { return layout.shape; }
  int64_t size(int64_t axis) const { return layout.shape[axis]; }
  int rank() const { return layout.rank(); }
  int64_t count() const { return layout.count(); }
  int64_t byteCount() const { return count() * sizeOf(dtype); }
  Format format() const { return storage ? storage->format : Format::Dense; }
  bool isEncoded() const { return format() != Format::Dense; }

  // Another view of the storage, outside any gradient graph.
  Tensor viewed(const Layout& view) const { return {storage, dtype, view}; }
  Tensor detached() const { return viewed(layout); }
  Operand operand(Access access = Access::Read) const { return {storage.get(), dtype, access, layout, 1, 0, format()}; }
  // For kernels that see a dense tensor under another shape.
  Operand operand(const Dims& denseShape, Access access = Access::Read) const {
    return {storage.get(), dtype, access, Layout::dense(denseShape, layout.offset), 1, 0, format()};
  }
};

using Tensors = std::vector<Tensor>;

}  // namespace scoria
