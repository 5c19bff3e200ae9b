#pragma once

#include "runtime/engine.h"

namespace scoria {

// Dense operands as the host sees them during a host step: in place on the CPU, and as copies elsewhere.
class HostMemory {
 public:
  // Waits for the operands that are read.
  HostMemory(Engine& engine, std::span<const Operand> operands);

  const std::vector<std::span<std::byte>>& spans() const { return spans_; }
  // Hands the operands that are written to the device.
  void commit();

 private:
  struct Copy {
    std::vector<std::byte> bytes;
    uint64_t address;
    bool written;
  };

  Backend& backend_;
  std::vector<Copy> copies_;
  std::vector<std::span<std::byte>> spans_;
};

}  // namespace scoria
