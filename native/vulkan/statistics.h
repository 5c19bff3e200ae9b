#pragma once

#include "vulkan/device.h"
#include "vulkan/dispatch.h"

namespace scoria::vulkan {

// Appends a line to the file that SCORIA_VULKAN_STATISTICS names: the shader, its constants, and what the driver tells
// of the pipeline as NAME=VALUE, all separated by tabs.
void logStatistics(Device& device, const PipelineKey& key, VkPipeline pipeline);

}  // namespace scoria::vulkan
