#pragma once

#include "kernel/backend.h"
#include "runtime/schedule.h"

namespace scoria {

// Fewer steps that leave the same values in the lasting buffers.
std::vector<Step> fuse(std::vector<Step> steps, const BufferSet& lasting, const Backend& backend);

}  // namespace scoria
