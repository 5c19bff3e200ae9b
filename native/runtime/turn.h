#pragma once

#include <chrono>

#include "runtime/tensor.h"

namespace scoria {

// How often a waiting run looks at its cancel flag.
inline constexpr auto kPollInterval = std::chrono::milliseconds(2);

// The right of one run to write some storages. It is no mutex, because a run that pauses may end on another thread.
class Turn {
 public:
  // Takes all the storages at once, so that runs cannot deadlock.
  Turn(std::vector<Storage*> storages, Cancel cancel);
  Turn(const Turn&) = delete;
  Turn& operator=(const Turn&) = delete;
  ~Turn();

 private:
  const std::vector<Storage*> storages_;
};

}  // namespace scoria
