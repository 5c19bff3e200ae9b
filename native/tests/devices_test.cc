#include "tests/harness.h"
#include "vulkan/heaps.h"
#include "vulkan/identity.h"
#include "vulkan/load.h"
#include "vulkan/lowering.h"
#include "vulkan/tuning.h"

namespace scoria::vulkan {
namespace {

Adapter amdChip(DeviceInfo::Kind kind, int64_t units, VkDriverId driver = VK_DRIVER_ID_MESA_RADV) {
  Adapter adapter = largeGpu();
  adapter.info.kind = kind;
  adapter.vendor = kAmd;
  adapter.driver = driver;
  adapter.multiprocessors = units;
  return adapter;
}

TEST(Devices, AreListedOnceWithTheirBestDriver) {
  const auto chip = [](const char* name, VkDriverId driver, uint8_t id, const char* place) {
    return Adapter{.info = {.name = name}, .driver = driver, .uuid = {id}, .busAddress = place};
  };
  const auto namesOf = [](std::vector<Adapter> adapters) {
    dropDuplicates(adapters);
    std::string names;
    for (const Adapter& adapter : adapters) names += text(adapter.info.spec, "=", adapter.info.name, " ");
    return names;
  };
  constexpr auto kMesa = VK_DRIVER_ID_MESA_RADV;
  constexpr auto kOwn = VK_DRIVER_ID_AMD_OPEN_SOURCE;
  EXPECT_EQ(namesOf({chip("a", kOwn, 1, ""), chip("b", kMesa, 1, ""), chip("c", kMesa, 2, "")}),
            "vulkan:0=b vulkan:1=c ");
  EXPECT_EQ(namesOf({chip("a", kMesa, 1, "3"), chip("b", kOwn, 2, "3"), chip("c", kMesa, 1, "3")}), "vulkan:0=a ");
  for (const auto& [first, second] : {std::pair(chip("a", kMesa, 1, "3"), chip("b", kMesa, 1, "4")),
                                      {chip("a", kMesa, 1, "3"), chip("b", kMesa, 2, "3")},
                                      {chip("a", kMesa, 0, ""), chip("b", kOwn, 0, "")}}) {
    EXPECT_EQ(namesOf({first, second}), "vulkan:0=a vulkan:1=b ");
  }
  Adapter lacking = chip("a", kMesa, 1, "3");
  lacking.info.problem = "it is too old";
  EXPECT_EQ(namesOf({lacking, chip("b", kOwn, 1, "3")}), "vulkan:0=b ");
}

TEST(Devices, UseMatricesOnlyWhereTheyAreKnownToWork) {
  const auto uses = [](const Adapter& adapter, const char* settings = "") {
    return static_cast<bool>(targetFor(adapter, {.tuning = settings}).tuning.matrices);
  };
  EXPECT_TRUE(uses(amdChip(DeviceInfo::DiscreteGpu, 96)));
  Adapter amd = amdChip(DeviceInfo::DiscreteGpu, 80, VK_DRIVER_ID_AMD_PROPRIETARY);
  EXPECT_FALSE(uses(amd));
  EXPECT_TRUE(uses(amd, "matrices=64x64x32"));
  amd.multipliesMixedBytes = true;
  EXPECT_TRUE(uses(amd));

  Adapter intel = amdChip(DeviceInfo::DiscreteGpu, 0, VK_DRIVER_ID_INTEL_OPEN_SOURCE_MESA);
  intel.vendor = kIntel;
  intel.leastSubgroupSize = 8;
  EXPECT_FALSE(uses(intel));
  intel.leastSubgroupSize = 16;
  EXPECT_TRUE(uses(intel));
}

TEST(Devices, CountTheHostsHeapOnlyIfIntegrated) {
  Adapter adapter = amdChip(DeviceInfo::IntegratedGpu, 2);
  constexpr auto kOwn = VK_MEMORY_HEAP_DEVICE_LOCAL_BIT;
  adapter.memory = {.memoryHeapCount = 3, .memoryHeaps = {{400, kOwn}, {1000, 0}, {20, kOwn}}};
  EXPECT_EQ(roomForTensors({}, adapter), 1420);
  adapter.info.kind = DeviceInfo::DiscreteGpu;
  EXPECT_EQ(roomForTensors({}, adapter), 400);
}

TEST(Submits, OfASmallChipHoldAboutAGigaflopForEachUnit) {
  constexpr int64_t kSide = 4096;
  Buffer buffer;
  const Layout square = Layout::dense({kSide, kSide});
  const Operand matrix{&buffer, DType::F32, Access::Read, square};
  Kernel product{Gemm{Factor::of(square, 0, 1), Factor::of(square, 0, 1), Grouping::None, matrix, matrix},
                 {{1, kSide, kSide}}};
  product.sweep.store({&buffer, DType::F32, Access::Write, Layout::dense({1, kSide, kSide})},
                      emit(product.sweep.program, {.code = Code::Product, .type = DType::F32}));
  const Target target = targetFor(amdChip(DeviceInfo::IntegratedGpu, 2), {});
  Lowering lowering{target};
  lower(lowering, product);
  const int64_t groups = lowering.dispatches.at(0).groups;
  int64_t covered = 0;
  for (const Dispatch& part : slice(lowering.dispatches, target.tuning)) {
    EXPECT_EQ(std::exchange(covered, covered + part.groups), part.firstGroup);
    EXPECT_LE(2 * kSide * kSide * kSide / groups * part.groups, int64_t{2} << 30);
  }
  EXPECT_EQ(covered, groups);
}

class Batches : public OnDevice {};

TEST_F(Batches, NeverHoldMoreThanTheBound) {
  retune("units=1,slice=2000");
  // A kernel's work is 1,200, so no two fit together.
  const Operand x = upload(DType::I32, {600}, std::vector<int32_t>(600));
  Kernel kernel{Pointwise{}, {{600}}};
  kernel.sweep.store(x, kernel.sweep.load(x) + 1);
  const std::vector kernels(10, kernel);
  const std::unique_ptr<Replay> replay = backend->prepare(kernels, *this);
  backend->sync(Cancel());
  const int64_t before = backend->submits;
  replay->run(Cancel());
  for (const Kernel& each : kernels) launch(each);
  EXPECT_TRUE(same(download<int32_t>(x), std::vector<int32_t>(600, 20)));
  EXPECT_GE(backend->submits - before, 20);
}

}  // namespace
}  // namespace scoria::vulkan
