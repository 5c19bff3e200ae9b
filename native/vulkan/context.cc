#include "vulkan/context.h"

#include "os/memory.h"
#include "vulkan/lowering.h"
#include "vulkan/tuning.h"

namespace scoria::vulkan {
namespace {

// What freed blocks and dropped pipelines may hold while they wait for queued work. Past it, the host waits for the
// device before it takes more.
constexpr int64_t kMostRetiredBytes = 64 << 20;

// glibc keeps what a dropped pipeline frees for the thread that compiled it, so each thread would come to hold a full
// set. Trimming now and then costs little beside the compilations.
void noteDroppedPipeline() {
  static constinit std::atomic<uint64_t> dropped = 0;
  if (++dropped % 16 == 0) os::trimHeap();
}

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
      stream(device, pipelines.layout(), mostPerSubmit(target.tuning), submits),
      readback(device, stream) {
  if (device.switches.auditsAccesses) audit.emplace(device);
}

uint64_t Context::allocate(int64_t bytes) {
  stream.limitRetired(kMostRetiredBytes);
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
    const std::shared_ptr<Block> emptied = memory.free(address);
    stream.retire(emptied, emptied != nullptr ? emptied->size() : 0);
  } catch (const std::exception&) {
    // The free list could not grow, so the stretch stays taken until the device is closed.
  }
}

Compiled Context::compile(std::span<const Kernel> kernels, Pipelines::User user) {
  Lowering lowering{target};
  int64_t scratchBytes = 0;
  while (!kernels.empty()) {
    kernels = lowerNext(lowering, kernels);
    scratchBytes = std::max(scratchBytes, std::exchange(lowering.scratchBytes, 0));
  }
  return compile(std::move(lowering.dispatches), scratchBytes, user);
}

Compiled Context::compile(std::vector<Dispatch> dispatches, int64_t scratchBytes, Pipelines::User user) {
  if (audit) std::ranges::for_each(dispatches, [&](Dispatch& dispatch) { audit->watch(dispatch); });
  Compiled compiled{.dispatches = slice(std::move(dispatches), target.tuning), .scratchBytes = scratchBytes};
  compiled.pipelines.reserve(compiled.dispatches.size());
  for (const Dispatch& dispatch : compiled.dispatches) compiled.pipelines.push_back(pipelines.get(dispatch.key, user));
  if (pipelines.hasGrown()) {
    trimPipelines();
    stream.limitRetired(kMostRetiredBytes);
  }
  return compiled;
}

void Context::afterWait() {
  if (audit) audit->check();
  pipelines.saveIfDue();
}

void Context::trimPipelines() noexcept {
  try {
    for (const auto& pipeline : pipelines.takeSurplus()) {
      stream.retire(pipeline, Pipeline::kBytes);
      noteDroppedPipeline();
    }
  } catch (const std::exception&) {
    // There was no room to list them, so they stay until the next time.
  }
}

}  // namespace scoria::vulkan
