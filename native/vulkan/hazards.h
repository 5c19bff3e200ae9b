// Where barriers go. Validation cannot see accesses by address, so this is kept free of Vulkan and tested alone.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

namespace scoria::vulkan {

// A half-open range of device addresses that a command reads, or writes and perhaps also reads.
struct Use {
  uint64_t begin = 0;
  uint64_t end = 0;
  bool writes = false;
};

bool conflict(const Use& a, const Use& b);

// Remembers what the commands since the last barrier have used.
class Hazards {
 public:
  explicit Hazards(bool alwaysBars = false) : alwaysBars_(alwaysBars) {}

  // Notes the next command. Returns whether a barrier must come before it.
  bool admit(std::span<const Use> uses);
  // Notes commands that may have used anything.
  void assumeAnything() { unknown_ = true; }

 private:
  bool alwaysBars_;
  bool unknown_ = false;
  std::vector<Use> pending_;
};

}  // namespace scoria::vulkan
