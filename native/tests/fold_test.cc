#include <cmath>
#include <numeric>

#include "tests/harness.h"

namespace scoria::vulkan {
namespace {

using Folds = OnDevice;

TEST_F(Folds, ReduceAlongEitherAxis) {
  for (const Dims& shape : std::vector<Dims>{{1, 1}, {7, 3}, {300, 1000}, {3, 70001}, {70001, 3}, {1, 20000003}}) {
    const auto values = wholeNumbers<int8_t>(shape.product(), -100, 100);
    const Operand source = upload(DType::I8, shape, values);
    for (const int kept : {0, 1}) {
      std::vector<int64_t> want(shape[kept]);
      for (size_t i = 0; i < values.size(); ++i) want[kept == 0 ? i / shape[1] : i % shape[1]] += values[i];
      const Operand result = array(DType::I64, {shape[kept]});
      Kernel kernel{Reduce{Combiner::Add, 1, result}, {shape}};
      kernel.sweep.program.result = cast(kernel.sweep.load(source), DType::I64).id;
      kernel.sweep.permute({kept, 1 - kept});
      launch(kernel);
      EXPECT_TRUE(same(download<int64_t>(result), want)) << text(shape, " keeping ", kept);
    }
  }
}

TEST_F(Folds, ReduceKeepsNaNAndRoundsOnce) {
  std::vector<Half> values(100000, Half{floatToHalf(0.5F)});
  const Operand result = array(DType::F16, {1});
  launch(foldParts(Combiner::Add, upload(DType::F16, {100000, 1}, values), result));
  EXPECT_EQ(download<Half>(result)[0].bits, floatToHalf(50000));
  values[77777].bits = floatToHalf(NAN);
  launch(foldParts(Combiner::Min, upload(DType::F16, {100000, 1}, values), result));
  EXPECT_TRUE(std::isnan(widen(download<Half>(result)[0])));
}

TEST_F(Folds, ScanAtEveryDepth) {
  for (const Dims& shape : std::vector<Dims>{{1, 1}, {200, 9}, {3, 1024}, {3, 1025}, {2, 1100001}}) {
    auto values = wholeNumbers<float>(shape.product(), -3, 3);
    const Operand result = array(DType::F32, shape);
    launch({Scan{Combiner::Add, upload(DType::F32, shape, values), result}});
    for (auto row = values.begin(); row != values.end(); row += shape[1]) std::partial_sum(row, row + shape[1], row);
    EXPECT_TRUE(same(download<float>(result), values)) << text(shape);
  }
}

TEST_F(Folds, SoftmaxKeepsRowsApart) {
  for (const int64_t n : std::vector<int64_t>{1, 5, 300, backend->longestFusedRow()}) {
    auto x = wholeNumbers<float>(3 * n, 990, 1000);
    std::fill_n(x.begin() + n, n, -INFINITY);
    const Operand source = upload(DType::F32, {3, n}, x);
    const Operand plain = array(DType::F32, {3, n});
    const Operand logs = array(DType::F32, {3, n});
    launch({Rowwise{Rowwise::Softmax, 0, source, plain}});
    launch({Rowwise{Rowwise::LogSoftmax, 0, source, logs}});
    const auto got = download<float>(plain);
    const auto gotLogs = download<float>(logs);
    EXPECT_TRUE(std::isnan(got[n]) && std::isnan(gotLogs[2 * n - 1]));
    for (const int64_t first : {int64_t{0}, 2 * n}) {
      double sum = 0;
      for (int64_t i = first; i < first + n; ++i) sum += std::exp(x[i] - 1000.0);
      for (int64_t i = first; i < first + n; ++i) {
        ASSERT_NEAR(got[i] / (std::exp(x[i] - 1000.0) / sum), 1, 1e-6);
        ASSERT_NEAR(gotLogs[i], x[i] - 1000.0 - std::log(sum), 2e-6);
      }
    }
  }
}

TEST_F(Folds, LayerNormFarFromZero) {
  for (const int64_t n : {1, 37, 768, 2052}) {
    const auto x = wholeNumbers<float>(3 * n, 1000, 1100);
    const auto w = wholeNumbers<float>(n, -2, 2);
    const auto b = wholeNumbers<float>(n, -2, 2);
    const Operand result = array(DType::F32, {3, n});
    launch({Rowwise{Rowwise::LayerNorm, 0.5F, upload(DType::F32, {3, n}, x), result, upload(DType::F32, {n}, w),
                    upload(DType::F32, {n}, b)}});
    const auto y = download<float>(result);
    for (int64_t first = 0; first < 3 * n; first += n) {
      const double mean = std::accumulate(&x[first], &x[first] + n, 0.0) / n;
      double squares = 0;
      for (int64_t i = 0; i < n; ++i) squares += std::pow(x[first + i] - mean, 2);
      const double r = 1 / std::sqrt(squares / n + 0.5);
      for (int64_t i = 0; i < n; ++i) ASSERT_NEAR(y[first + i], (x[first + i] - mean) * r * w[i] + b[i], 1e-5) << n;
    }
  }
}

TEST_F(Folds, RMSNormAndItsGradient) {
  constexpr int64_t kRows = 5;
  constexpr int64_t kWidth = 37;
  const Dims shape{kRows, kWidth};
  const auto x = wholeNumbers<float>(kRows * kWidth, -9, 9);
  const auto dy = wholeNumbers<float>(kRows * kWidth, -2, 2);
  const auto w = wholeNumbers<float>(kWidth, -2, 2);
  const Operand source = upload(DType::F32, shape, x);
  const Operand weight = upload(DType::F32, {kWidth}, w);
  const std::array results{array(DType::F32, shape), array(DType::F32, shape), array(DType::F32, {kRows})};
  launch({Rowwise{Rowwise::RMSNorm, 0.5F, source, results[0], weight}});
  launch({Rowwise{
      Rowwise::RMSNormGradient, 0.5F, source, results[1], weight, {}, upload(DType::F32, shape, dy), results[2]}});
  const auto y = download<float>(results[0]);
  const auto dx = download<float>(results[1]);
  for (int64_t first = 0; first < kRows * kWidth; first += kWidth) {
    double squares = 0;
    double along = 0;
    for (int64_t i = first; i < first + kWidth; ++i) {
      squares += x[i] * x[i];
      along += x[i] * dy[i] * w[i - first];
    }
    const double r = 1 / std::sqrt(squares / kWidth + 0.5);
    EXPECT_NEAR(download<float>(results[2])[first / kWidth], r, 1e-7);
    for (int64_t i = first; i < first + kWidth; ++i) {
      ASSERT_NEAR(y[i], x[i] * r * w[i - first], 1e-6);
      ASSERT_NEAR(dx[i], r * dy[i] * w[i - first] - x[i] * r * r * r * along / kWidth, 1e-6);
    }
  }
}

}  // namespace
}  // namespace scoria::vulkan
