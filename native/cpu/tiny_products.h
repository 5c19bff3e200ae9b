// Batches of products too small to fill a vector. Each lane takes a product of its own.
#pragma once

#include "cpu/epilogue.h"

namespace scoria::cpu {

bool areTinyProducts(const Kernel& kernel);

void runTinyProducts(const Machine& machine, const Kernel& kernel, const Epilogue& epilogue);

}  // namespace scoria::cpu
