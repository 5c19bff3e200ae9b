#pragma once

#include <cstdint>
#include <vector>

namespace scoria {

// A buffer that must keep its contents from one step to another, both included.
struct Lifetime {
  int64_t bytes = 0;
  int first = 0;
  int last = 0;
  int64_t offset = 0;
};

// Sets the offsets so that buffers that live at once do not overlap. Returns the size of the whole.
int64_t planArena(std::vector<Lifetime>& lifetimes);

}  // namespace scoria
