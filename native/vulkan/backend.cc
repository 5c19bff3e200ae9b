#include "vulkan/backend.h"

#include "vulkan/heaps.h"
#include "vulkan/identity.h"
#include "vulkan/lowering.h"
#include "vulkan/replay.h"

namespace scoria::vulkan {
namespace {

class VulkanBackend final : public Backend {
 public:
  explicit VulkanBackend(int index) : context_(index, submits) {}

  const DeviceInfo& device() const override { return context_.device.adapter.info; }

  uint64_t allocate(int64_t bytes) override { return context_.allocate(bytes); }
  void free(const Buffer& buffer) noexcept override { context_.free(buffer.address); }

  void write(uint64_t address, const void* data, int64_t bytes) override {
    if (bytes == 0) return;
    context_.stream.write(context_.memory.locate(address, bytes), static_cast<const std::byte*>(data), bytes);
  }
  void read(uint64_t address, void* data, int64_t bytes) override {
    if (bytes == 0) return;
    context_.readback.read(context_.memory.locate(address, bytes), static_cast<std::byte*>(data), bytes);
    context_.afterWait();
  }

  bool holds(DType dtype) const override { return dtype != DType::F64; }
  int64_t longestFusedRow() const override { return longestRow(context_.target.limits); }
  bool fusesAttention() const override { return true; }
  bool runsExtended(const Kernel& gemm) const override { return isProjection(gemm); }
  size_t gangAt(std::span<const Kernel* const> coming) const override {
    return vulkan::gangAt(context_.target.tuning, coming);
  }

  void launch(const Kernel& kernel, Allocator& allocator) override {
    enqueue(context_.compile({&kernel, 1}), allocator, VK_NULL_HANDLE);
  }

  int64_t launchTimed(const Kernel& kernel, Allocator& allocator) override {
    Device& device = context_.device;
    const Adapter& adapter = device.adapter;
    require(adapter.timestampBits > 0, Status::Unsupported, "the device's queue has no timestamps");
    const Compiled compiled = context_.compile({&kernel, 1});
    if (compiled.dispatches.empty()) return 0;

    std::array<uint64_t, 2> ticks{};
    const VkQueryPoolCreateInfo request{VK_STRUCTURE_TYPE_QUERY_POOL_CREATE_INFO, nullptr, 0, VK_QUERY_TYPE_TIMESTAMP,
                                        ticks.size()};
    const auto timer = std::make_shared<Owned<VkQueryPool>>(
        device.create(device.vk.vkCreateQueryPool, device.vk.vkDestroyQueryPool, request, "create a timer"));
    try {
      enqueue(compiled, allocator, *timer);
      sync(Cancel());
    } catch (...) {
      context_.stream.retire(timer);
      throw;
    }
    device.check(device.vk.vkGetQueryPoolResults(device.handle, *timer, 0, ticks.size(), sizeof ticks, ticks.data(),
                                                 sizeof ticks[0], VK_QUERY_RESULT_64_BIT | VK_QUERY_RESULT_WAIT_BIT),
                 "read a timer");
    const uint64_t elapsed = (ticks[1] - ticks[0]) & UINT64_MAX >> (64 - adapter.timestampBits);
    return static_cast<int64_t>(static_cast<double>(elapsed) * adapter.nanosecondsPerTick);
  }

  std::unique_ptr<Replay> prepare(std::span<const Kernel> kernels, Allocator& allocator) override {
    return std::make_unique<RecordedReplay>(context_, kernels, allocator, dispatches);
  }

  void flush() override { context_.stream.flush(); }
  void sync(Cancel cancel) override {
    context_.stream.sync(cancel);
    context_.afterWait();
  }

 private:
  void enqueue(const Compiled& compiled, Allocator& allocator, VkQueryPool timer) {
    const Scratch scratch(allocator, compiled.scratchBytes);
    context_.stream.launch(compiled, scratch.address(), timer);
    dispatches += std::ssize(compiled.dispatches);
  }

  Context context_;
};

}  // namespace

std::vector<Listing> listDevices(std::string& absence) {
  std::vector<Listing> devices;
  try {
    const Instance instance(Switches{});
    for (const Adapter& adapter : instance.adapters()) {
      devices.push_back({adapter.info, guessSpeed(adapter), roomForTensors(instance.functions(), adapter)});
    }
    if (devices.empty()) absence = "no Vulkan driver reports a device";
  } catch (const Error& error) {
    absence = error.what();
  }
  return devices;
}

std::unique_ptr<Backend> openDevice(int index) { return std::make_unique<VulkanBackend>(index); }

}  // namespace scoria::vulkan
