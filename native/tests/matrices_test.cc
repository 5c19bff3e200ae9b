#include <unistd.h>

#include <cstdlib>

#include "tests/gemms.h"
#include "vulkan/files.h"
#include "vulkan/linker.h"
#include "vulkan/lowering.h"
#include "vulkan/spirv.h"
#include "vulkan/tuning.h"

namespace scoria::vulkan {
namespace {

class Matrices : public Gemms {
 protected:
  // Skips the test on a device that lacks the variant.
  void checkTiles(DType dtype, const char* setting, std::span<const Tile> tiles) {
    narrowType = dtype;
    for (const Tile& tile : tiles) {
      SCOPED_TRACE(spelled(tile));
      const std::string settings = text("units=1,vectors=1,bfloat16=", dtype == DType::BF16 ? 1 : 0, ",coopmat2=off,",
                                        setting, "=", spelled(tile));
      const Status status = statusOf([&] { retune(settings); });
      if (status == Status::Unsupported) GTEST_SKIP() << "the device has none";
      ASSERT_EQ(status, Status::Ok);
      checkVariant();
      // lavapipe's part of coopmat2 has one tile.
      if (tiles.data() == kCoopmat2Tiles.data() && backend->device().kind == DeviceInfo::Software) break;
    }
    checkOtherUses();
  }

 private:
  // A convolution's patches, groups in depth, a split depth, and whole tiles that are many steps deep.
  void checkOtherUses() {
    const Factor patches{{{2}, {999}}, {{5, 6}, {40, 2}}, {{4, 3, 3}, {700, 40, 1}}};
    check<float>(DType::F32, {patches, {{{2}, {0}}, {{20}, {36}}, {{36}, {1}}}});
    Gemm grouped{transposed(1, 40, 100), transposed(1, 24, 100), Grouping::Depth};
    grouped.a.batch = grouped.b.batch = {{3}, {0}};
    check<float>(DType::F32, grouped, {2, 19, 19, 99});
    check<float>(DType::F32, {plain(1, 16, 16400), transposed(1, 16, 16400)});
    check<float>(DType::F32, {plain(1, 128, 584), transposed(1, 64, 584)});
  }
};

TEST_F(Matrices, OfF16) { checkTiles(DType::F16, "matrices", kMatrixTiles); }
TEST_F(Matrices, OfBF16) { checkTiles(DType::BF16, "matrices", kMatrixTiles); }
TEST_F(Matrices, OfF16ByCoopmat2) { checkTiles(DType::F16, "coopmat2", kCoopmat2Tiles); }
TEST_F(Matrices, OfBF16ByCoopmat2) { checkTiles(DType::BF16, "coopmat2", kCoopmat2Tiles); }

// Gives the module its constants, as a driver would, and has spirv-val judge it before and after.
bool isValid(const std::string& tools, const PipelineKey& key) {
  const std::vector<uint32_t> module = link(key, {true, true});
  const std::string path = text(testing::TempDir(), "scoria-", getpid(), ".spv");
  os::replaceFile(path, {reinterpret_cast<const char*>(module.data()), module.size() * sizeof module[0]});
  std::string constants = text("100:", key.groupSize);
  const std::vector<uint32_t> flags = usesCoopmat2(key.shader) ? Words{4, 5, 10, 11, 19, 20} : Words{4, 5, 10, 11};
  for (uint32_t id = 0; id < key.constants.size(); ++id) {
    const uint32_t value = key.constants[id];
    constants += text(" ", id, ":", std::ranges::count(flags, id) == 0 ? text(value) : value != 0 ? "true" : "false");
  }
  const Variable folder("TOOLS", tools);
  const Variable file("MODULE", path);
  const Variable values("CONSTANTS", constants);
  const int status =
      std::system(R"(valid() { "$TOOLS/spirv-val" --target-env vulkan1.3 "$MODULE"; }; valid && "$TOOLS/spirv-opt" )"
                  R"(--target-env=vulkan1.3 --set-spec-const-default-value "$CONSTANTS" --freeze-spec-const )"
                  R"(--fold-spec-const-op-composite "$MODULE" -o "$MODULE" && valid)");
  unlink(path.c_str());
  return status == 0;
}

// No software driver runs these variants, so this is all that can be checked of them without a GPU.
TEST(MatrixShaders, AreValidForALargeGpu) {
  const char* tools = getenv("SCORIA_SPIRV_TOOLS");
  if (tools == nullptr) GTEST_SKIP() << "SCORIA_SPIRV_TOOLS names no folder that holds spirv-val and spirv-opt";
  Buffer buffer;
  for (const char* settings : {"bfloat16=1,matrices=128x256x32", "bfloat16=1,coopmat2=128x256x64"}) {
    for (const DType dtype : {DType::F16, DType::BF16}) {
      const Target target = targetFor(largeGpu(), {.tuning = settings});
      const Factor factor = Factor::of(Layout::dense({4096, 4096}), 0, 1);
      const Operand square{&buffer, dtype, Access::Read, Layout::dense({1, 4096, 4096})};
      Kernel kernel{Gemm{factor, factor, Grouping::None, square, square}, {square.layout.shape}};
      kernel.sweep.store(square, emit(kernel.sweep.program, {.code = Code::Product}));
      Lowering lowering{target};
      lower(lowering, kernel);
      const PipelineKey& key = lowering.dispatches[0].key;
      ASSERT_TRUE(usesMatrices(key.shader) || usesCoopmat2(key.shader));
      ASSERT_FALSE(spirvOf(key.shader).empty()) << "the build has no cooperative matrices";
      EXPECT_TRUE(isValid(tools, key)) << settings << " for " << nameOf(dtype);
    }
  }
}

}  // namespace
}  // namespace scoria::vulkan
