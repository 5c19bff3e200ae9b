#pragma once

#include <vector>

#include "kernel/backend.h"

namespace scoria::vulkan {

struct Listing : DeviceInfo {
  int64_t speed = 0;  // a guess, in GFLOP/s
  int64_t freeBytes = 0;
};

// Every Vulkan device, usable or not, with specs "vulkan:0" and so on. Where there is none, `absence` says why.
std::vector<Listing> listDevices(std::string& absence);

// Opens the device at that position in the list. Throws NoDevice.
std::unique_ptr<Backend> openDevice(int index);

}  // namespace scoria::vulkan
