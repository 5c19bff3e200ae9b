#pragma once

#include "include/scoria.h"
#include "ops/op.h"

namespace scoria::capi {

// Runs a simple op on small, dense, untracked floats of one shape at once, where the back end can: describing such a
// kernel takes far longer than running it. Returns false, having done nothing, for any other call.
bool takeShortcut(scoria_call& call, const Op& op, std::span<const scoria_handle> inputs, scoria_tensor& result);

}  // namespace scoria::capi
