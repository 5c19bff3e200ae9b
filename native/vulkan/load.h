// Bounds what one submit holds, since a driver's watchdog resets a device that takes about two seconds over one.
#pragma once

#include "vulkan/dispatch.h"

namespace scoria::vulkan {

// What some commands ask of the device.
struct Load {
  int64_t commands = 0;
  int64_t work = 0;

  Load& operator+=(const Load& more) {
    commands += more.commands;
    work += more.work;
    return *this;
  }
  // Something that is too much by itself gets a submit of its own.
  bool hasRoomFor(const Load& more, const Load& most) const {
    return commands == 0 || (commands + more.commands <= most.commands && work + more.work <= most.work);
  }
};

inline Load loadOf(const Dispatch& dispatch) { return {1, dispatch.work}; }
inline Load loadOfCopy(int64_t bytes) { return {1, bytes / 4}; }
// Launches go out in small batches, so that the device works while the host records. A replay is recorded already.
inline constexpr int64_t kMostLaunches = 100;
inline Load mostPerSubmit(const Tuning& tuning) { return {1000, tuning.units * tuning.slice}; }

// Cuts up any dispatch that is too much for one submit.
std::vector<Dispatch> slice(std::vector<Dispatch> dispatches, const Tuning& tuning);

}  // namespace scoria::vulkan
