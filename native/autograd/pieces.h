// The gradients of parts of a tensor. Each is kept at its own size until many can be added at once, so that a loop over
// a tensor's slices or rows costs what they do, and not the whole tensor for each.
#pragma once

#include "ops/op.h"

namespace scoria {

struct Piece {
  static constexpr int kFlattened = -1;

  Layout window;  // over the row-major positions of the whole
  Tensor values;
  // If there are indices, the values belong at those places along an axis of the window.
  Tensor indices;
  int axis = kFlattened;
};

class Pieces {
 public:
  explicit Pieces(const Dims& shape) : shape_(shape) {}

  // The total may be absent. The pieces go into it once they outweigh it.
  void add(Context& context, Piece piece, Tensor& total);
  void settle(Context& context, Tensor& total);

 private:
  void scatterIndexed(Context& context, Tensor& total);

  Dims shape_;
  std::vector<Piece> indexed_;
  Tensors parts_;
  std::vector<Layout> windows_;
  int64_t waiting_ = 0;  // elements
};

}  // namespace scoria
