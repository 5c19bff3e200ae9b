// Take and Put without a gradient. They adjust each index as they read it, which saves a pass over the indices.
#pragma once

#include "ops/compose.h"

namespace scoria::ops {

// What becomes of an index before its use. One that is then out of range takes or puts nothing.
struct IndexRule {
  bool wraps = false;  // a negative one counts from the end
  bool clamps = false;

  Expr apply(Expr given, int64_t extent) const {
    Expr index = toIndex(given);
    if (wraps) index = select(index < 0, index + static_cast<double>(extent), index);
    return clamps ? max(min(index, static_cast<double>(extent - 1)), 0) : index;
  }
};

Tensor takeUntracked(Context& c, const Tensor& x, const Tensor& indices, int axis, IndexRule rule, double outside = 0);
Tensor putUntracked(Context& c, const Tensor& x, const Tensor& indices, const Tensor& updates, int axis,
                    Combiner combiner, IndexRule rule);

}  // namespace scoria::ops
