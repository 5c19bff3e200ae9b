#include "vulkan/tuning.h"

#include <filesystem>

#include "tests/gemms.h"
#include "vulkan/files.h"
#include "vulkan/gemm_plan.h"
#include "vulkan/lowering.h"
#include "vulkan/pipeline_cache.h"

namespace scoria::vulkan {
namespace {

GemmPlan planFor(const Adapter& adapter, DType dtype, int64_t m, int64_t n, int64_t k, const char* settings = "") {
  Gemm gemm{Factor::of(Layout::dense({m, k}), 0, 1), Factor::of(Layout::dense({n, k}), 0, 1)};
  gemm.left.dtype = gemm.right.dtype = dtype;
  return planGemm(targetFor(adapter, {.tuning = settings}), {gemm, {{1, m, n}}}, gemm);
}

TEST(Variants, FollowTheShape) {
  const GemmPlan square = planFor(largeGpu(), DType::F32, 4096, 4096, 4096);
  EXPECT_EQ(square.shader, Shader::GemmF32);
  EXPECT_EQ(square.tile, (Tile{128, 128, 16}));
  EXPECT_TRUE(square.buffers == 2 && square.parts == 1 && square.readings[0].packed);
  EXPECT_EQ(planFor(largeGpu(), DType::F16, 4096, 4096, 4096).shader, Shader::GemmMatricesF16);
  EXPECT_EQ(planFor(largeGpu(), DType::BF16, 4096, 4096, 4096).shader, Shader::GemmF32);
  EXPECT_EQ(planFor(largeGpu(), DType::F32, 256, 256, 256).tile, kTiles.back());
  EXPECT_GT(planFor(largeGpu(), DType::F32, 128, 128, 8192).parts, 8);
  EXPECT_EQ(planFor(largeGpu(), DType::F16, 5, 4096, 4096).tile, (Tile{8, 1, 1}));
  EXPECT_FALSE(planFor(largeGpu(), DType::F32, 4096, 4096, 4095).readings[0].packed);
}

TEST(Variants, ThatNeverRanMustBeAskedFor) {
  const auto shaderFor = [](DType dtype, const char* settings) {
    return planFor(largeGpu(), dtype, 4096, 4096, 4096, settings).shader;
  };
  EXPECT_EQ(shaderFor(DType::BF16, "bfloat16=1"), Shader::GemmMatricesBF16);
  EXPECT_EQ(shaderFor(DType::F16, "coopmat2=128x256x64"), Shader::GemmCoopmat2F16);
  EXPECT_EQ(shaderFor(DType::BF16, "coopmat2=128x256x64"), Shader::GemmF32);
  EXPECT_EQ(shaderFor(DType::BF16, "coopmat2=128x256x64,bfloat16=1"), Shader::GemmCoopmat2BF16);
  EXPECT_EQ(shaderFor(DType::F32, "coopmat2=128x256x64,bfloat16=1"), Shader::GemmF32);
  EXPECT_EQ(shaderFor(DType::F16, "matrices=off"), Shader::GemmF32);
}

// Otherwise the tests of a tile would quietly run the next one.
TEST(Variants, AllFitLavapipe) {
  Adapter lavapipe = largeGpu();
  lavapipe.limits.sharedBytes = 32768;
  lavapipe.subgroupSize = 8;
  for (const auto& [dtype, setting, tiles] :
       {std::tuple(DType::F32, "tile=", std::span<const Tile>(kTiles)), {DType::F16, "matrices=", kMatrixTiles}}) {
    for (const Tile& tile : tiles) {
      EXPECT_EQ(planFor(lavapipe, dtype, 136, 264, 72, text("units=1,", setting, spelled(tile)).c_str()).tile, tile);
    }
  }
}

TEST(Variants, KeepToTheLimits) {
  Adapter least = largeGpu();
  clampLimits(least);
  for (const DType dtype : {DType::F16, DType::F32, DType::I64}) {
    const GemmPlan plan = planFor(least, dtype, 4096, 4096, 4096);
    EXPECT_LE(plan.groupSize, 128);
    EXPECT_LE(plan.buffers * (plan.tile.rows + plan.tile.columns) * plan.tile.step * sizeOf(dtype), 16384);
  }
}

TEST(Variants, SpreadOneLongRowOverTheChip) {
  const Target target = targetFor(largeGpu(), {});
  Buffer buffer;
  const auto view = [&](DType dtype, const Dims& shape) {
    return Operand{&buffer, dtype, Access::Read, Layout::dense(shape)};
  };
  const Operand row = view(DType::F32, {1, 1 << 21});
  const Operand query = view(DType::F32, {1, 1, 1, 64});
  const Operand keys = view(DType::F32, {1, 1 << 15, 1, 64});
  for (const Kernel& kernel :
       {foldParts(Combiner::Add, view(DType::F32, {1 << 21, 1}), view(DType::F32, {1})),
        Kernel{Sort{.keys = row, .result = view(DType::I32, {1, 1})}},
        Kernel{Sort{.keys = row, .result = view(DType::I32, {1, 50})}}, Kernel{Scan{Combiner::Add, row, row}},
        Kernel{Attention{.queries = query, .keys = keys, .values = keys, .result = query}}}) {
    Lowering lowering{target};
    lower(lowering, kernel);
    EXPECT_GE(lowering.dispatches[0].groups, 64) << kernel.familyName();
  }
}

TEST(Tunings, RefuseWhatTheyCannotRead) {
  for (const char* settings : {"tile", "tile=", "tile=7x7x7", "units=0", "units=1e3", "vectors=2", "=", "speed=11"}) {
    EXPECT_EQ(statusOf([&] { Tuning().apply(settings); }), Status::Argument) << settings;
  }
  for (const char* settings : {"matrices=64x64x32", "coopmat2=64x64x64", "bfloat16=1"}) {
    EXPECT_EQ(statusOf([&] { targetFor({}, {.tuning = settings}); }), Status::Unsupported) << settings;
  }
}

class CacheFolder : public testing::Test {
 protected:
  void SetUp() override { ASSERT_NE(mkdtemp(root.data()), nullptr); }
  void TearDown() override { std::filesystem::remove_all(root); }

  // Returns the name of the device.
  static std::string compileSomething() {
    struct None : Allocator {
      Buffer allocate(int64_t /*bytes*/) override { return {}; }
      void release(const Buffer& /*buffer*/) noexcept override {}
    } scratch;
    const std::unique_ptr<Backend> backend = openDevice(0);
    Buffer buffer{backend->allocate(4), 4};
    Kernel fill{Pointwise{}, {{1}}};
    fill.sweep.store({&buffer, DType::I32, Access::Write, Layout::dense({1})}, fill.sweep.scalar(DType::I32, 5));
    backend->launch(fill, scratch);
    int32_t value = 0;
    backend->read(buffer.address, &value, 4);
    EXPECT_EQ(value, 5);
    return backend->device().name;
  }

  std::string root = testing::TempDir() + "scoria-XXXXXX";
};

TEST_F(CacheFolder, HoldsATuningBetweenTheTableAndTheVariable) {
  const auto unitsWith = [&](const char* stored, const char* variable) {
    os::replaceFile(root + "/Some-GPU--8-GB-.tuning", stored);
    return targetFor(largeGpu(), {.tuning = variable, .cacheFolder = root}).tuning.units;
  };
  EXPECT_EQ(unitsWith("scoria-vulkan-tuning 1\nunits=7\n", ""), 7);
  EXPECT_EQ(unitsWith("scoria-vulkan-tuning 1\r\nvectors=0, units = 7\r\n", ""), 7);
  EXPECT_EQ(unitsWith("scoria-vulkan-tuning 1\nunits=7\n", "units=9"), 9);
  EXPECT_EQ(unitsWith("scoria-vulkan-tuning 12\nunits=7\n", ""), 132);
  EXPECT_EQ(unitsWith("scoria-vulkan-tuning 1\nunits=7,tile=12", ""), 132);
}

TEST_F(CacheFolder, HoldsPipelinesAndSurvivesDamage) {
  const std::string folder = root + "/not yet/made";
  const Variable variable("SCORIA_VULKAN_CACHE", folder);
  const std::string path = cacheFile(folder, compileSomething(), ".pipelines");
  const std::string file = os::readFile(path, 1 << 30);
  ASSERT_GE(unsealCache(file).size(), sizeof(VkPipelineCacheHeaderVersionOne));
  compileSomething();

  std::string flipped = file;
  flipped.back() ^= 1;
  EXPECT_TRUE(unsealCache(flipped).empty());
  for (const std::string& damaged : {flipped, file.substr(0, file.size() - 1), sealCache("another driver's")}) {
    os::replaceFile(path, damaged);
    compileSomething();
    EXPECT_GE(unsealCache(os::readFile(path, 1 << 30)).size(), sizeof(VkPipelineCacheHeaderVersionOne));
  }
  EXPECT_EQ(std::distance(std::filesystem::directory_iterator(folder), {}), 1);
}

TEST_F(CacheFolder, MayBeImpossibleToMake) {
  os::replaceFile(root + "/file", "");
  const Variable variable("SCORIA_VULKAN_CACHE", root + "/file/below");
  compileSomething();
}

}  // namespace
}  // namespace scoria::vulkan
