#pragma once

#include "kernel/sweep.h"

namespace scoria::cpu {

// The operands of an epilogue that a LayerEnd can stand for. Most of a transformer's are, and interpreting them would
// cost a fifth as much as an 8-bit product.
struct LayerForm {
  const Operand* result;
  std::array<const Operand*, 2> addends;
  int addendCount;
  bool gelu;
};

std::optional<LayerForm> layerFormOf(const Sweep& sweep);

}  // namespace scoria::cpu
