// Tells which of Vulkan's devices are the same GPU, and guesses how fast each is.
#pragma once

#include "vulkan/adapter.h"

namespace scoria::vulkan {

// Keeps one adapter for each GPU, with the best of its drivers, and numbers those that stay.
void dropDuplicates(std::vector<Adapter>& adapters);

// What a large F32 product might reach, in GFLOP/s. It is zero for a software driver.
int64_t guessSpeed(const Adapter& adapter);

// Some drivers offer cooperative matrices that they emulate slowly, or multiply wrongly.
bool trustsMatrices(const Adapter& adapter);

}  // namespace scoria::vulkan
