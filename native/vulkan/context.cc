#include "vulkan/context.h"

#include "vulkan/lowering.h"
#include "vulkan/tuning.h"

namespace scoria::vulkan {
namespace {

Adapter adapterAt(const Instance& instance, int index) {
  std::vector<Adapter> adapters = instance.adapters();
  require(index >= 0 && index < std::ssize(adapters), Status::NoDevice, "there is no device vulkan:", index,
          "; Vulkan lists ", adapters.size());
  return std::move(adapters[index]);
}

}  // namespace

Context::Context(int index, std::atomic<int64_t>& submits)
    : instance(Switches::fromEnvironment()),
      device(instance, adapterAt(instance, index)),
      target(targetFor(device.adapter, device.switches)),
      pipelines(device),
      memory(device),
      stream(device, pipelines.layout(), submits),
      readback(device, stream) {}

uint64_t Context::allocate(int64_t bytes) {
  device.checkHealth();
  try {
    return memory.allocate(bytes);
  } catch (const Error& error) {
    if (error.status() != Status::OutOfMemory) throw;
  }
  stream.sync(Cancel());
  return memory.allocate(bytes);
}

void Context::free(uint64_t address) noexcept {
  try {
    stream.retire(memory.free(address));
  } catch (const std::exception&) {
    // The free list could not grow, so the stretch stays taken until the device is closed.
  }
}

Compiled Context::compile(std::span<const Kernel> kernels) {
  Lowering lowering{target};
  Compiled compiled;
  for (const Kernel& kernel : kernels) {
    lower(lowering, kernel);
    compiled.scratchBytes = std::max(compiled.scratchBytes, std::exchange(lowering.scratchBytes, 0));
  }
  compiled.dispatches = slice(std::move(lowering.dispatches), target.tuning);
  compiled.pipelines.reserve(compiled.dispatches.size());
  for (const Dispatch& dispatch : compiled.dispatches) compiled.pipelines.push_back(pipelines.get(dispatch.key));
  return compiled;
}

}  // namespace scoria::vulkan
