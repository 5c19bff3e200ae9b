#pragma once

#include <bit>

#include "ops/op.h"
#include "runtime/fault.h"

namespace scoria::ops {

// The indices, which are an error if one is out of range.
inline Tensor checked(Context& c, const Tensor& indices, Rule rule, int64_t extent) {
  return c.call(kCheckIndices, {indices}, rule, extent);
}

// For each line along the axes, a power of two by which its values can be squared and summed without overflow. It is 1
// for ordinary values, and a power of two changes no digit of the others.
inline Tensor safeScale(Context& c, const Tensor& x, const Dims& axes) { return c.call(kSafeScale, {x}, axes, false); }

// A power of two by which so many terms cannot overflow their sum.
inline double headroom(int64_t terms) { return 1 / static_cast<double>(std::bit_ceil(static_cast<uint64_t>(terms))); }

}  // namespace scoria::ops
