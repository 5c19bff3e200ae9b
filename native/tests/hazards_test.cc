#include "vulkan/hazards.h"

#include <gtest/gtest.h>

#include <random>

#include "vulkan/lowering.h"

namespace scoria::vulkan {
namespace {

Use reads(uint64_t begin, uint64_t end) { return {begin, end, false}; }
Use writes(uint64_t begin, uint64_t end) { return {begin, end, true}; }

bool barsBetween(Use first, Use second) {
  Hazards hazards;
  EXPECT_FALSE(hazards.admit({&first, 1}));
  return hazards.admit({&second, 1});
}

TEST(Hazards, BarsOnlyOverlapsWithAWrite) {
  EXPECT_TRUE(barsBetween(writes(0, 8), reads(7, 9)));
  EXPECT_TRUE(barsBetween(reads(0, 8), writes(2, 3)));
  EXPECT_TRUE(barsBetween(writes(4, 8), writes(0, 16)));
  EXPECT_FALSE(barsBetween(reads(0, 8), reads(0, 8)));
  EXPECT_FALSE(barsBetween(writes(0, 8), writes(8, 16)));
  EXPECT_FALSE(barsBetween(writes(0, 8), writes(4, 4)));
  EXPECT_FALSE(barsBetween(writes(0, 8), writes(uint64_t{1} << 32, (uint64_t{1} << 32) + 8)));
}

TEST(Hazards, BarsEverythingOnRequest) {
  Hazards always(true);
  EXPECT_TRUE(always.admit({}));
  EXPECT_TRUE(always.admit({}));

  Hazards once;
  once.assumeAnything();
  EXPECT_TRUE(once.admit({}));
  EXPECT_FALSE(once.admit({}));
}

TEST(Hazards, AgreesWithAModelOfSingleBytes) {
  enum State : uint8_t { Clean, Read, Written };
  std::array<State, 256> bytes{};
  std::mt19937 random;
  Hazards hazards;
  for (int command = 0; command < 10000; ++command) {
    std::vector<Use> uses(1 + random() % 3);
    bool conflicts = false;
    for (Use& use : uses) {
      use.begin = random() % 240;
      use.end = use.begin + random() % 16;
      use.writes = random() % 3 == 0;
      for (uint64_t i = use.begin; i < use.end; ++i) conflicts |= bytes[i] >= (use.writes ? Read : Written);
    }
    ASSERT_EQ(hazards.admit(uses), conflicts);
    if (conflicts) bytes = {};
    for (const Use& use : uses) {
      for (uint64_t i = use.begin; i < use.end; ++i) bytes[i] = std::max(bytes[i], use.writes ? Written : Read);
    }
  }
}

TEST(Hazards, SeparatesThePassesOfEachFamily) {
  constexpr int64_t kLong = 1 << 20;
  std::array<Buffer, 4> buffers{{{1ULL << 32}, {2ULL << 32}, {3ULL << 32}, {4ULL << 32}}};
  const auto dense = [&](int i, const Dims& shape) {
    return Operand{&buffers[i], DType::I32, Access::Read, Layout::dense(shape)};
  };
  const Factor row = Factor::of(Layout::dense({kLong}), 0, 0);
  Kernel dot{Gemm{row, row, Grouping::None, dense(0, {kLong}), dense(1, {kLong})}, {{1, 1, 1}}};
  dot.sweep.store(dense(2, {1}), emit(dot.sweep.program, {.code = Code::Product, .type = DType::I32}));

  for (const Kernel& kernel : std::vector<Kernel>{
           dot,
           foldParts(Combiner::Add, dense(0, {kLong, 1}), dense(1, {1})),
           {Scan{Combiner::Add, dense(0, {1, 2 * kLong}), dense(1, {1, 2 * kLong})}},
           {Sort{.keys = dense(0, {1, kLong}), .result = dense(1, {1, 5})}},
           {Bucket{dense(0, {kLong}), dense(1, {kLong}), dense(2, {kLong}), dense(3, {9})}},
           {Scatter{Combiner::Add, 1, dense(0, {8, 1}), dense(1, {kLong}), dense(2, {kLong, 1})}},
       }) {
    const Target target;
    Lowering lowering{target};
    lower(lowering, kernel);
    ASSERT_GT(lowering.dispatches.size(), 1) << kernel.familyName();
    Hazards hazards;
    for (const Dispatch& dispatch : lowering.dispatches) {
      EXPECT_EQ(hazards.admit(dispatch.uses(0)), &dispatch != lowering.dispatches.data()) << kernel.familyName();
    }
  }
}

}  // namespace
}  // namespace scoria::vulkan
