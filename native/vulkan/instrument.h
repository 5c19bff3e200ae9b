// Rewrites a compiled shader so that it checks each of its loads and stores through an address.
#pragma once

#include "vulkan/dispatch.h"
#include "vulkan/spirv.h"

namespace scoria::vulkan {

// What instrumented shaders report: one more than the number of a shader that left its ranges, or zero.
struct Strays {
  uint32_t reader = 0;
  uint32_t writer = 0;
};

// The parameters must hold, from word key.audit.table, the address of a Strays and then the two bounds of each range,
// the written ones first. The checks hold no loop, since some drivers limit an invocation's iterations.
Words instrument(std::span<const uint32_t> module, const PipelineKey& key);

}  // namespace scoria::vulkan
