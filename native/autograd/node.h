#pragma once

#include <mutex>

#include "ops/op.h"

namespace scoria {

class HostGradient;

// One call of a differentiable op, with what its gradient needs.
struct Record {
  // The version of a value that a plan's function overwrote, and so did not keep.
  static constexpr uint64_t kOverwritten = UINT64_MAX;

  Record(const Op& called, const char* outermost, const Tensors& given, Attributes arguments, const Tensors& results);
  Record(const Record&) = delete;
  Record& operator=(const Record&) = delete;
  ~Record();

  const Op& op;
  const char* origin;  // the op that the user called
  Attributes attributes;
  Tensors inputs;  // all have their edges, and the saved ones their storage
  Tensor output;
  std::vector<uint64_t> versions;  // of the inputs, then of the output
  size_t outputCount;
  std::shared_ptr<const HostGradient> host;  // takes the place of the op's gradient
};

class Node : public std::enable_shared_from_this<Node> {
 public:
  enum class Kind : uint8_t {
    Op,
    Leaf,     // accumulates its gradient
    Watched,  // an argument of a function that is being differentiated
    Outside,  // leads from a plan's stand-in to the graph of the input that it is traced with
  };

  // Without a record it is a leaf, or an op whose graph has been freed.
  explicit Node(Kind which, const char* made = "");
  Node(Kind which, std::shared_ptr<Record> record) : Node(which, record->origin) { record_ = std::move(record); }

  // Absent for a leaf, and after a backward pass has freed the graph.
  std::shared_ptr<const Record> record() const {
    const std::lock_guard guard(mutex_);
    return record_;
  }
  void free();

  // A leaf's accumulator, which may be absent. In a trace, it is there if it will be at that point of a run.
  Tensor accumulator();
  // Makes it, as zeros, if it is absent.
  Tensor needAccumulator(const Stream& stream);
  // The two halves of that. Memory that is reserved stays zero, and counts as absent until it is revealed.
  Tensor reserveAccumulator(const Stream& stream);
  void revealAccumulator();
  void showAccumulator() noexcept { presence_ = Presence::Present; }  // at once, even in a trace
  Tensor reservedAccumulator() const;
  void standInFor(const Tensor& accumulator, bool present);
  // The gradient may not overlap the accumulator, which must be reserved.
  void accumulate(Context& context, const Tensor& gradient);

  enum class Presence : uint8_t { Absent, Present, Traced };  // the last: its own trace has revealed it
  Presence presence() const { return presence_; }

  const Kind kind;
  const char* const origin;
  // Rises from inputs to results, so falling order is an order for the backward walk.
  const uint64_t sequence = ++lastSequence;
  // A watched node whose gradient has been taken: it only passes gradients on.
  std::atomic<bool> retired = false;
  // The trace in which the node lives, and so a leaf's accumulator too.
  std::atomic<uint64_t> trace;
  // A leaf's dtype and shape, without storage.
  Tensor outline;

 private:
  friend struct Record;
  static inline std::atomic<uint64_t> lastSequence = 0;

  mutable std::mutex mutex_;
  std::shared_ptr<Record> record_;
  Tensor accumulator_;
  std::atomic<Presence> presence_ = Presence::Absent;
};

// An alias of the tensor, with respect to which gradients can be taken.
Tensor watch(const Tensor& tensor);

}  // namespace scoria
