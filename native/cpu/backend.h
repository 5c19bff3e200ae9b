#pragma once

#include "kernel/backend.h"

namespace scoria::cpu {

DeviceInfo describeDevice();
std::unique_ptr<Backend> openDevice(int threads);

}  // namespace scoria::cpu
