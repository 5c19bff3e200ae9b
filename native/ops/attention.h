// What attention's fused and composite forms share.
#pragma once

#include "ops/compose.h"

namespace scoria::ops {

// Inputs: q, k and v as [batch, time, head, width], then those present of the mask, the bias and the sinks.
// Attributes: the scale, or 0 for 1/sqrt(width); the soft cap; whether it is causal; the window; and whether each
// optional input is present.
struct AttentionArguments {
  AttentionArguments(AttributeReader& reader, const std::function<Tensor(size_t)>& input);
  explicit AttentionArguments(Call& call) : AttentionArguments(call, [&](size_t i) { return call[i]; }) {}

  Dims scoreShape() const { return {q.size(0), q.size(2), q.size(1), k.size(1)}; }

  Tensor q, k, v, mask, bias, sinks;
  double scale;
  double softCap;
  bool causal;
  int64_t window;
};

Tensors attentionByOps(Call& call);

}  // namespace scoria::ops
