// Batches of F32 products so small that packing one would take longer than summing it element by element.
#pragma once

#include "cpu/epilogue.h"

namespace scoria::cpu {

bool areTinyProducts(const Kernel& kernel);

void runTinyProducts(const Machine& machine, const Kernel& kernel, const Epilogue& epilogue);

}  // namespace scoria::cpu
