#pragma once

#include <optional>

#include "kernel/sweep.h"

namespace scoria {

// One sweep that does the first and then the second, both over one shape. Fails if they meet in memory at different
// positions.
std::optional<Sweep> join(Sweep first, const Sweep& second);

// A GEMM's epilogue as that of a paired GEMM, which finishes both halves of each row side by side.
std::optional<Sweep> inHalves(const Sweep& epilogue);

}  // namespace scoria
