#pragma once

#include "runtime/schedule.h"

namespace scoria {

// Fewer steps that leave the same values in the lasting buffers.
std::vector<Step> fuse(std::vector<Step> steps, const BufferSet& lasting);

}  // namespace scoria
