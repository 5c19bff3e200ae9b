#pragma once

#include "vulkan/dispatch.h"
#include "vulkan/instance.h"

namespace scoria::vulkan {

// The SPIR-V for a pipeline: its shader with the program written in as straight-line calls, under the strictest float
// rules that the device offers. The driver inlines the calls, so no compiler is needed at run time.
std::vector<uint32_t> link(const PipelineKey& key, const FloatControls& controls);

}  // namespace scoria::vulkan
