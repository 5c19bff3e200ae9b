#include "vulkan/free_list.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <random>

namespace scoria::vulkan {
namespace {

TEST(FreeList, NeverOverlapsAndJoinsAllThatComesBack) {
  constexpr int64_t kCapacity = 1000;
  FreeList list(kCapacity);
  std::vector<bool> taken(kCapacity);
  std::vector<std::pair<int64_t, int64_t>> live;
  std::mt19937 random;
  const auto giveOne = [&] {
    std::swap(live[random() % live.size()], live.back());
    const auto [offset, bytes] = live.back();
    live.pop_back();
    list.give(offset, bytes);
    std::fill_n(taken.begin() + offset, bytes, false);
  };

  for (int step = 0; step < 5000; ++step) {
    const auto bytes = static_cast<int64_t>(1 + random() % 100);
    const bool fits = std::search_n(taken.begin(), taken.end(), bytes, false) != taken.end();
    const std::optional<int64_t> offset = list.take(bytes);
    ASSERT_EQ(offset.has_value(), fits);
    if (!offset) {
      giveOne();
      continue;
    }
    ASSERT_EQ(std::count(taken.begin() + *offset, taken.begin() + *offset + bytes, true), 0);
    std::fill_n(taken.begin() + *offset, bytes, true);
    live.emplace_back(*offset, bytes);
    ASSERT_FALSE(list.allFree());
  }
  while (!live.empty()) giveOne();
  EXPECT_TRUE(list.allFree());
}

}  // namespace
}  // namespace scoria::vulkan
