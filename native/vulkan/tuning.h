#pragma once

#include "vulkan/adapter.h"
#include "vulkan/switches.h"

namespace scoria::vulkan {

// The device's row of the table, then what `scoria bench --tune` has stored for it, then SCORIA_VULKAN_TUNING.
Target targetFor(const Adapter& adapter, const Switches& switches);

}  // namespace scoria::vulkan
