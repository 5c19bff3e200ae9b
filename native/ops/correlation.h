// Correlation without padding, on which convolutions are built. Its gradients are correlations too.
#pragma once

#include "ops/compose.h"

namespace scoria::ops {

inline int64_t reachOf(int64_t taps, int64_t dilation) { return taps == 0 ? 0 : (taps - 1) * dilation + 1; }

// The overlapping patches of x [batch, in, space...] under a filter [out, in, taps...].
struct Patches {
  Layout places;  // [batch, places...]
  Layout taps;    // [in, taps...]

  Patches(const Layout& x, const Dims& filter, const Dims& strides, const Dims& dilation);
};

// x [groups, batch, in, space...] and weights [groups, out, in, taps...] give [groups, batch, out, places...].
Tensor correlate(Context& c, const Tensor& x, const Tensor& weights, const Dims& strides, const Dims& dilation);

// The transpose of that: takes y [groups, batch, out, places...] to an x of that shape.
Tensor spreadBack(Context& c, const Tensor& y, const Tensor& weights, const Dims& shape, const Dims& strides,
                  const Dims& dilation);

}  // namespace scoria::ops
