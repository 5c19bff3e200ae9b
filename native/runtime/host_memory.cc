#include "runtime/host_memory.h"

namespace scoria {

HostMemory::HostMemory(Engine& engine, std::span<const Operand> operands) : backend_(*engine.backend) {
  if (std::ranges::any_of(operands, &Operand::reads)) ++engine.hostWaits;
  copies_.reserve(operands.size());
  for (const Operand& operand : operands) {
    const int64_t bytes = operand.layout.count() * sizeOf(operand.dtype);
    if (bytes == 0) {
      spans_.emplace_back();
    } else if (backend_.device().kind == DeviceInfo::Cpu) {
      spans_.emplace_back(reinterpret_cast<std::byte*>(operand.address()), bytes);  // NOLINT(performance-no-int-to-ptr)
    } else {
      copies_.push_back({std::vector<std::byte>(bytes), operand.address(), operand.writes()});
      spans_.emplace_back(copies_.back().bytes);
      if (operand.reads()) backend_.read(operand.address(), spans_.back().data(), bytes);
    }
  }
}

void HostMemory::commit() {
  for (const Copy& copy : copies_) {
    if (copy.written) backend_.write(copy.address, copy.bytes.data(), std::ssize(copy.bytes));
  }
}

}  // namespace scoria
