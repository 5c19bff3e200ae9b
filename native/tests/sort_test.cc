#include <cmath>
#include <numeric>

#include "tests/harness.h"

namespace scoria::vulkan {
namespace {

class Sorts : public OnDevice {
 protected:
  template <class T>
  void check(DType dtype, const std::vector<T>& keys, int64_t n, int64_t kept, const Sort& sort) {
    const int64_t rows = std::ssize(keys) / n;
    const Operand positions = array(DType::I32, {rows, kept});
    launch({Sort{.descending = sort.descending,
                 .nanFirst = sort.nanFirst,
                 .keys = upload(dtype, {rows, n}, keys),
                 .result = positions}});

    std::vector<int32_t> want;
    std::vector<int32_t> order(n);
    for (const T* row = keys.data(); row != keys.data() + keys.size(); row += n) {
      std::iota(order.begin(), order.end(), 0);
      std::ranges::stable_sort(order, [&](int32_t i, int32_t j) {
        const bool nanLeft = std::isnan(row[i]);
        const bool nanRight = std::isnan(row[j]);
        if (nanLeft || nanRight) return nanLeft != nanRight && nanLeft == (sort.nanFirst || sort.descending);
        return sort.descending ? row[i] > row[j] : row[i] < row[j];
      });
      want.insert(want.end(), order.begin(), order.begin() + kept);
    }
    EXPECT_TRUE(same(download<int32_t>(positions), want)) << kept << " of " << n << " " << nameOf(dtype);
  }
};

TEST_F(Sorts, AreStableAtEveryLength) {
  for (const int64_t n : {1, 2, 7, 128, 129, 1000, 40001}) {
    auto keys = wholeNumbers<float>(3 * n, -40, 40);
    for (const float special : {NAN, -NAN, INFINITY, -INFINITY, -0.0F}) keys[random() % keys.size()] = special;
    for (const int64_t kept : {int64_t{1}, std::min<int64_t>(n, 5), n / 3 + 1, n}) {
      for (const Sort& sort : {Sort{}, Sort{true}, Sort{false, true}}) check(DType::F32, keys, n, kept, sort);
    }
  }
}

TEST_F(Sorts, UseAllBitsOfAKey) {
  std::vector<int64_t> keys(900);
  for (int64_t& key : keys) key = static_cast<int64_t>(random()) >> random() % 64;
  for (const int64_t kept : {1, 300}) {
    check(DType::I64, keys, 300, kept, {true});
    check(DType::U64, std::vector<uint64_t>(keys.begin(), keys.end()), 300, kept, {});
    check(DType::I8, std::vector<int8_t>(keys.begin(), keys.end()), 300, kept, {});
  }
}

TEST_F(Sorts, BucketsPutStrayKeysLast) {
  constexpr int64_t kBuckets = 200;
  for (const int64_t n : {0, 1, 5000}) {
    const auto keys = wholeNumbers<int32_t>(n, -5, kBuckets + 5);
    const std::array results{array(DType::U32, {n}), array(DType::U32, {n}), array(DType::U32, {kBuckets + 1})};
    launch({Bucket{upload(DType::I32, {n}, keys), results[0], results[1], results[2]}});

    std::vector<int32_t> order;
    std::vector<int32_t> inverse(n);
    std::vector<int32_t> offsets;
    for (int64_t bucket = 0; bucket <= kBuckets; ++bucket) {
      offsets.push_back(order.size());
      for (int32_t i = 0; i < n; ++i) {
        if (std::min<uint32_t>(keys[i], kBuckets) != bucket) continue;
        inverse[i] = order.size();
        order.push_back(i);
      }
    }
    EXPECT_TRUE(same(download<int32_t>(results[0]), order));
    EXPECT_TRUE(same(download<int32_t>(results[1]), inverse));
    EXPECT_TRUE(same(download<int32_t>(results[2]), offsets));
  }
}

TEST_F(Sorts, ScattersSurviveCollisions) {
  struct Case {
    int64_t m, width;
    int lowest, highest;
  };
  constexpr int64_t kRows = 50;
  for (const auto [m, width, lowest, highest] :
       {Case{1, 1, 0, 0}, {64, 3, 7, 7}, {65, 3, 7, 7}, {9000, 5, -2, 52}, {9000, 2, 0, 1}, {300000, 1, 3, 3}}) {
    const auto indices = wholeNumbers<int32_t>(m, lowest, highest);
    const auto updates = wholeNumbers<int16_t>(m * width, -30000, 30000);
    for (const Combiner combiner : {Combiner::Add, Combiner::Set}) {
      auto want = wholeNumbers<int16_t>(kRows * width, -9, 9);
      const Operand target = upload(DType::I16, {kRows, width}, want);
      launch({Scatter{combiner, 1, target, upload(DType::I32, {m}, indices), upload(DType::I16, {m, width}, updates)}});
      for (int64_t i = 0; i < m * width; ++i) {
        const int64_t row = indices[i / width];
        if (row < 0 || row >= kRows) continue;
        int16_t& element = want[row * width + i % width];
        element = updates[i] + (combiner == Combiner::Add ? element : 0);
      }
      EXPECT_TRUE(same(download<int16_t>(target), want)) << m << " updates";
    }
  }
}

}  // namespace
}  // namespace scoria::vulkan
