// The backward walk.
#pragma once

#include "autograd/recorder.h"

namespace scoria {

// The gradients of the sum of results[i] * weights[i] with respect to the watched tensors, which are then retired.
// It touches no accumulator. It is itself recorded if the results depend on anything else that requires a gradient,
// and `recorded` says so.
Tensors pullBack(Recorder& recorder, const Tensors& results, const Tensors& weights, const Tensors& watched,
                 bool& recorded);

// Adds the gradient of a one-element tensor into the leaves' accumulators, and frees its graph.
void backward(Recorder& recorder, const Tensor& loss);

}  // namespace scoria
