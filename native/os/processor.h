#pragma once

#include <cstdint>
#include <string>

namespace scoria::os {

std::string processorName();
// Of one core, or 0 if it is unknown.
int64_t level2CacheBytes();

#if defined(__x86_64__)
// Asks for the use of AMX's registers, on a processor that has them.
bool permitTiles();
#elif defined(__aarch64__)
bool hasByteDotProducts();
#endif

}  // namespace scoria::os
