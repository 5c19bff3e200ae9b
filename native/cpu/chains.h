// Joins a script's F32 steps into chains. A chain passes values on in the processor's registers, and reads and writes
// strided rows where they lie, so it saves both the passes over a tile and the copies around them.
#pragma once

#include "cpu/script.h"

namespace scoria::cpu {

Link::Op linkFor(Code code);

// Reorders the steps so that those of a chain are neighbours, and marks them. Returns whether there is any chain.
bool formChains(Script& script);

// Writes the bonds, and skips the steps that they replace. The last use of a value that needs no register becomes -1.
void linkChains(Script& script, std::vector<int>& lastUse);

}  // namespace scoria::cpu
