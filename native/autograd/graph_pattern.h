#pragma once

#include <functional>

#include "autograd/node.h"
#include "runtime/trace.h"

namespace scoria {

// The gradient graph behind a trace's results. Each run of the plan gets a copy of it, over that run's own memory, so
// a later Backward meets just the graph that a call of the function would have left.
class GraphPattern {
 public:
  // Where a run has put a tensor that lay in the stand-in of that input.
  using Locate = std::function<Tensor(size_t input, const Tensor& traced)>;

  // Appends to the results the storages that the graph has saved, which the plan must therefore give as well.
  GraphPattern(Trace& trace, Tensors& results);

  // Whether gradients flow to that one of the trace's input nodes.
  bool reaches(size_t input) const { return reached_[input]; }
  // Gives a run's results their graph, and takes the saved storages off their end.
  void attach(Tensors& results, const std::vector<GradientEdge>& inputs, const Locate& locate) const;

 private:
  // Where an edge leads, or where a saved value lies: if nowhere else, then where the tensor itself says.
  struct Place {
    enum Kind : uint8_t { Own, Input, Made, Overwritten };
    Kind kind = Own;
    size_t index = 0;
  };
  struct Value {
    Tensor tensor;
    Place edge;
    Place storage;
  };
  struct Entry {
    Node::Kind kind;
    const char* origin;
    Tensor outline;          // of a leaf
    const Op* op = nullptr;  // absent for a leaf, and where a Backward has freed the graph
    Attributes attributes;
    std::vector<Value> values;  // the inputs, then the output
    size_t outputCount = 0;
    std::shared_ptr<const HostGradient> host;
  };
  class Builder;
  class Copier;

  std::vector<Entry> entries_;  // each after those that it leads to
  std::vector<Value> results_;
  std::vector<bool> reached_;
};

}  // namespace scoria
