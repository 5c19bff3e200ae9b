#include "tests/harness.h"
#include "vulkan/context.h"

namespace scoria::vulkan {
namespace {

constexpr int64_t kMiB = 1 << 20;

uint64_t heldBy(const Device& device) {
  uint64_t bytes = 0;
  for (const auto& held : device.heldBytes) bytes += held;
  return bytes;
}

class Blocks : public testing::Test {
 protected:
  void open() {
    context.emplace(0, submits);
    idle = heldBy(context->device);
  }
  // Returns the address of an allocation that queued work writes.
  uint64_t allocateAndWrite(int64_t bytes) {
    const uint64_t address = context->allocate(bytes);
    const std::byte one{1};
    context->stream.write(context->memory.locate(address, 1), &one, 1);
    return address;
  }
  uint64_t held() const { return heldBy(context->device) - idle; }

  std::atomic<int64_t> submits = 0;
  std::optional<Context> context;
  uint64_t idle = 0;
};

TEST_F(Blocks, GoBackWithTheirLastBufferOnceItsWorkIsDone) {
  open();
  const std::array addresses{allocateAndWrite(100), allocateAndWrite(200), allocateAndWrite(40 * kMiB)};
  context->stream.sync(Cancel());
  context->free(addresses[2]);
  context->free(addresses[1]);
  EXPECT_EQ(held(), 64 * kMiB);
  context->free(addresses[0]);
  EXPECT_EQ(held(), 0);

  context->free(allocateAndWrite(100));
  EXPECT_GT(held(), 0);
  context->stream.sync(Cancel());
  EXPECT_EQ(held(), 0);
}

TEST_F(Blocks, DoNotPileUpBehindQueuedWork) {
  open();
  for (int i = 0; i < 10; ++i) {
    context->free(allocateAndWrite(40 * kMiB));
    EXPECT_LE(held(), 80 * kMiB);
  }
}

TEST_F(Blocks, GoBackAfterTheDeviceIsLost) {
  for (const char* fault : {"submit:1", "lost:1"}) {
    const Variable variable("SCORIA_VULKAN_FAULT", fault);
    open();
    const uint64_t kept = allocateAndWrite(40 * kMiB);
    context->free(allocateAndWrite(40 * kMiB));
    EXPECT_EQ(statusOf([&] { context->stream.sync(Cancel()); }), Status::DeviceLost);
    context->free(kept);
    EXPECT_EQ(held(), 0) << fault;
  }
}

TEST(IdlePipelines, AreFewUntilALoopNeedsMore) {
  std::atomic<int64_t> submits = 0;
  Context context(0, submits);
  const auto use = [&](uint32_t number) {
    // The shader has no such constant, so the keys differ and the code does not.
    std::weak_ptr used = context.pipelines.get({Shader::Bucket, {0, 0, 0, number}}, Pipelines::User::Launch);
    context.trimPipelines();
    return used;
  };
  const auto held = context.pipelines.get({Shader::Bucket}, Pipelines::User::Plan);
  const size_t loop = Pipelines::kFirstRoom + 8;
  for (const size_t kept : {Pipelines::kFirstRoom, loop}) {
    std::vector<std::weak_ptr<Pipeline>> used;
    for (uint32_t number = 0; number < loop; ++number) used.push_back(use(number));
    EXPECT_EQ(loop - std::ranges::count_if(used, &std::weak_ptr<Pipeline>::expired), kept);
  }
  EXPECT_EQ(context.pipelines.get({Shader::Bucket}, Pipelines::User::Plan), held);
}

TEST(Heaps, RefuseMoreThanTheyHoldAndGoOnWorking) {
  Instance instance(Switches::fromEnvironment());
  Adapter small = instance.adapters().at(0);
  small.info.kind = DeviceInfo::DiscreteGpu;
  for (VkMemoryHeap& heap : small.memory.memoryHeaps) heap.size = 100 * kMiB;
  Device device(instance, small);
  Memory memory(device);

  const uint64_t first = memory.allocate(60 * kMiB);
  EXPECT_EQ(statusOf([&] { memory.allocate(60 * kMiB); }), Status::OutOfMemory);
  EXPECT_EQ(statusOf([&] { memory.allocate(kMiB); }), Status::Ok) << "it fits, though a whole block does not";
  EXPECT_NE(memory.free(first), nullptr);
  EXPECT_EQ(statusOf([&] { memory.allocate(60 * kMiB); }), Status::Ok);
  EXPECT_EQ(statusOf([&] { device.checkHealth(); }), Status::Ok);
}

TEST(Heaps, OfTheHostTakeWhatAnIntegratedChipsOwnCannot) {
  Instance instance(Switches::fromEnvironment());
  Adapter chip = instance.adapters().at(0);
  if (chip.memory.memoryHeapCount > 1) GTEST_SKIP() << "only a driver with one heap can pretend to have these";
  chip.info.kind = DeviceInfo::IntegratedGpu;
  chip.hasBudget = false;
  // The driver's type 0 passes for the host's, beside a local heap that is too small.
  chip.memory.memoryTypes[1] = {VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT, 1};
  chip.memory.memoryTypes[0].propertyFlags &= ~VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT;
  chip.memory.memoryHeaps[1] = {kMiB, VK_MEMORY_HEAP_DEVICE_LOCAL_BIT};
  chip.memory.memoryTypeCount = chip.memory.memoryHeapCount = 2;
  const auto statusOn = [&] {
    Device device(instance, chip);
    return statusOf([&] { Memory(device).allocate(2 * kMiB); });
  };
  EXPECT_EQ(statusOn(), Status::Ok);
  chip.info.kind = DeviceInfo::DiscreteGpu;
  EXPECT_EQ(statusOn(), Status::OutOfMemory);
}

}  // namespace
}  // namespace scoria::vulkan
