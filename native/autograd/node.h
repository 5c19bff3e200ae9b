#pragma once

#include <mutex>

#include "ops/op.h"

namespace scoria {

class HostGradient;

// One call of a differentiable op, with what its gradient needs.
struct Record {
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

class Node {
 public:
  enum class Kind : uint8_t {
    Op,
    Leaf,     // accumulates its gradient
    Watched,  // an argument of a function that is being differentiated
    Outside,  // a plan's input whose graph lies outside the plan
  };

  explicit Node(Kind which, std::shared_ptr<Record> record = nullptr)
      : kind(which), origin(record ? record->origin : ""), record_(std::move(record)) {}

  // Absent for a leaf, and after a backward pass has freed the graph.
  std::shared_ptr<const Record> record() const {
    const std::lock_guard guard(mutex_);
    return record_;
  }
  void free();

  // A leaf's accumulator, which may be absent.
  Tensor accumulator() const;
  // Makes it, as zeros, if it is.
  Tensor needAccumulator(const Stream& stream);
  void setAccumulator(const Tensor& tensor);
  void accumulate(Context& context, const Tensor& gradient);

  const Kind kind;
  const char* const origin;
  // Rises from inputs to results, so falling order is an order for the backward walk.
  const uint64_t sequence = ++lastSequence;
  // A watched node whose gradient has been taken: it only passes gradients on.
  std::atomic<bool> retired = false;
  // The trace in which a leaf lives, and so its accumulator too.
  std::atomic<uint64_t> trace = 0;
  // A leaf's dtype and shape, without storage.
  Tensor outline;

 private:
  friend struct Record;
  static inline std::atomic<uint64_t> lastSequence = 0;

  mutable std::mutex mutex_;
  std::shared_ptr<Record> record_;
  Tensor accumulator_;
};

// An alias of the tensor, with respect to which gradients can be taken.
Tensor watch(const Tensor& tensor);

}  // namespace scoria
