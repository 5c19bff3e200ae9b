#pragma once

#include <utility>

#include "autograd/node.h"

namespace scoria {

// Runs ops, and records those whose inputs require gradients.
class Recorder : public Context {
 public:
  using Context::Context;
  Tensors invoke(const Op& op, const Tensors& inputs, const Attributes& attributes) override;

  // Gives the ops that follow another name than their own, in kernels' labels and in the graph.
  void speakFor(const char* origin) {
    label = origin;
    depth_ = 1;
  }

 private:
  int depth_ = 0;
};

// Sets a variable until the end of the block.
template <class T>
class Override {
 public:
  Override(T& variable, T value) : variable_(variable), before_(std::exchange(variable, value)) {}
  Override(const Override&) = delete;
  Override& operator=(const Override&) = delete;
  ~Override() { variable_ = before_; }

 private:
  T& variable_;
  T before_;
};

}  // namespace scoria
