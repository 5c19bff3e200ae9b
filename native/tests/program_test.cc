#include <cmath>
#include <cstdio>

#include "tests/harness.h"

namespace scoria::vulkan {
namespace {

constexpr float kInfinity = std::numeric_limits<float>::infinity();
constexpr int64_t kSamples = 1 << 18;

struct FloatCase {
  Code code;
  double ulps;  // 0 asks for the correctly rounded result
  double (*exact)(double, double);
};

double extreme(double a, double b, bool largest) {
  if (std::isnan(a) || std::isnan(b)) return NAN;
  return (a == b ? std::signbit(a) : a < b) == largest ? b : a;
}

const FloatCase kFloatCases[] = {
    {Code::Sign, 0, [](double x, double) { return x > 0 || x < 0 ? std::copysign(1, x) : x; }},
    {Code::Floor, 0, [](double x, double) { return std::floor(x); }},
    {Code::Ceil, 0, [](double x, double) { return std::ceil(x); }},
    {Code::Round, 0, [](double x, double) { return std::round(x); }},
    {Code::Sqrt, 0, [](double x, double) { return std::sqrt(x); }},
    {Code::Div, 0, [](double x, double y) { return x / y; }},
    {Code::Rem, 0, [](double x, double y) { return std::fmod(x, y); }},
    {Code::Max, 0, [](double x, double y) { return extreme(x, y, true); }},
    {Code::Min, 0, [](double x, double y) { return extreme(x, y, false); }},
    {Code::Exp, 1, [](double x, double) { return std::exp(x); }},
    {Code::Pow, 1, [](double x, double y) { return std::pow(x, y); }},
    {Code::Log, 2, [](double x, double) { return std::log(x); }},
    {Code::Tanh, 2, [](double x, double) { return std::tanh(x); }},
    {Code::Erf, 2, [](double x, double) { return std::erf(x); }},
    {Code::Sin, 2, [](double x, double) { return std::sin(x); }},
    {Code::Cos, 2, [](double x, double) { return std::cos(x); }},
    {Code::Atan2, 2, [](double x, double y) { return std::atan2(x, y); }},
    {Code::Sigmoid, 3, [](double x, double) { return 1 / (1 + std::exp(-x)); }},
};

// Vulkan lets float arithmetic flush subnormal results, and the exact codes use none.
double errorInUlps(float got, double exact, bool mustBeNearest) {
  const auto nearest = static_cast<float>(exact);
  if (std::isnan(exact) || std::isnan(got)) return std::isnan(exact) == std::isnan(got) ? 0 : INFINITY;
  if (std::signbit(got) != std::signbit(exact)) return INFINITY;
  if (mustBeNearest || std::isinf(nearest) || exact == 0) return got == nearest ? 0 : INFINITY;
  if (got == 0 && std::abs(exact) < 0x1p-126) return 0;
  return std::abs(got - exact) / std::ldexp(1, std::max(std::ilogb(exact), -126) - 23);
}

class Programs : public OnDevice {
 protected:
  // Every pair of special values, then numbers of all sizes, of middling size, and near one.
  std::vector<float> floats(bool second) {
    std::vector<float> specials{0,       0x1p-149F, 0x1p-126F,       1e-8F,     0.49999997F, 0.5F,    1,       2,
                                2.5F,    3,         88.7F,           89,        104,         8388609, 0x1p31F, 0x1p32F,
                                0x1p63F, 0x1p64F,   0x1.fffffep127F, kInfinity, NAN};
    for (size_t i = specials.size(); i-- > 0;) specials.push_back(-specials[i]);
    std::vector<float> values;
    for (const float a : specials) {
      for (const float b : specials) values.push_back(second ? b : a);
    }
    std::uniform_real_distribution<float> unit(-1, 1);
    while (std::ssize(values) < kSamples) {
      const float u = unit(random);
      const std::array kinds{std::bit_cast<float>(static_cast<uint32_t>(random())), 2 * u, 10 * u, 100 * u, 1 + u / 64};
      values.push_back(kinds[random() % kinds.size()]);
    }
    return values;
  }

  template <class T>
  std::vector<T> integers(bool second) {
    using Limits = std::numeric_limits<T>;
    const std::vector<T> specials{0, 1, 2, 3, static_cast<T>(-1), static_cast<T>(-2), Limits::min(), Limits::max()};
    std::vector<T> values;
    for (const T a : specials) {
      for (const T b : specials) values.push_back(second ? b : a);
    }
    while (values.size() < 4096) values.push_back(static_cast<T>(static_cast<int64_t>(random()) >> random() % 64));
    return values;
  }

  template <class T>
  std::vector<T> apply(Code code, const Operand& a, const Operand& b) {
    const Operand result = array(a.dtype, a.layout.shape);
    Kernel kernel{Pointwise{}, {a.layout.shape}};
    kernel.sweep.store(result, compute(code, kernel.sweep.load(a), kernel.sweep.load(b)));
    launch(kernel);
    return download<T>(result);
  }

  template <class T>
  void checkIntegers(DType dtype) {
    const std::vector<T> a = integers<T>(false);
    const std::vector<T> b = integers<T>(true);
    const Operand left = upload(dtype, {std::ssize(a)}, a);
    const Operand right = upload(dtype, {std::ssize(b)}, b);
    using Exact = __int128;
    const auto check = [&](Code code, Exact (*exact)(Exact, Exact)) {
      std::vector<T> want(a.size());
      std::ranges::transform(a, b, want.begin(), exact);
      EXPECT_TRUE(same(apply<T>(code, left, right), want)) << nameOf(code) << " of " << nameOf(dtype);
    };
    check(Code::Abs, [](Exact x, Exact) { return x < 0 ? -x : x; });
    check(Code::Sign, [](Exact x, Exact) { return std::clamp<Exact>(x, -1, 1); });
    check(Code::Sub, [](Exact x, Exact y) { return x - y; });
    check(Code::Max, [](Exact x, Exact y) { return std::max(x, y); });
    check(Code::Le, [](Exact x, Exact y) { return static_cast<Exact>(x <= y); });
    check(Code::Div, [](Exact x, Exact y) { return y == 0 ? -1 : x / y; });
    check(Code::Rem, [](Exact x, Exact y) { return y == 0 ? x : x % y; });
    check(Code::Pow, [](Exact x, Exact y) -> Exact {
      if (y < 0) return x == 1 || x == -1 ? (y % 2 != 0 ? x : 1) : 0;
      uint64_t power = 1;
      for (int bit = 63; bit >= 0; --bit) power *= power * ((y >> bit & 1) != 0 ? static_cast<uint64_t>(x) : 1);
      return power;
    });
  }

  template <class From>
  void checkCasts(DType from, const std::vector<From>& values) {
    Kernel kernel{Pointwise{}, {{std::ssize(values)}}};
    const Expr x = kernel.sweep.load(upload(from, kernel.sweep.shape, values));
    std::vector<Operand> results;
    for (int to = 0; to < static_cast<int>(DType::F64); ++to) {
      results.push_back(array(static_cast<DType>(to), kernel.sweep.shape));
      kernel.sweep.store(results.back(), cast(x, results.back().dtype));
    }
    launch(kernel);
    for (const Operand& result : results) {
      visitDType(result.dtype, [&]<class To>(To) {
        const std::vector<To> got = download<To>(result);
        for (size_t i = 0; i < values.size(); ++i) {
          ASSERT_EQ(toBits(got[i]), toBits(convert<To>(widen(values[i]))))
              << nameOf(from) << " " << widen(values[i]) << " to " << nameOf(result.dtype);
        }
      });
    }
  }
};

TEST_F(Programs, FloatFunctionsKeepTheirBounds) {
  const std::vector<float> a = floats(false);
  const std::vector<float> b = floats(true);
  const Operand left = upload(DType::F32, {kSamples}, a);
  const Operand right = upload(DType::F32, {kSamples}, b);
  for (const FloatCase& row : kFloatCases) {
    const std::vector<float> got = apply<float>(row.code, left, right);
    std::vector<double> errors(kSamples);
    for (size_t i = 0; i < a.size(); ++i) errors[i] = errorInUlps(got[i], row.exact(a[i], b[i]), row.ulps == 0);
    const auto worst = std::ranges::max_element(errors) - errors.begin();
    EXPECT_LE(errors[worst], row.ulps) << nameOf(row.code) << "(" << a[worst] << ", " << b[worst]
                                       << ") = " << got[worst];
    if (row.ulps > 0) std::printf("%-8s %.2f ulp\n", nameOf(row.code), errors[worst]);
  }
}

TEST_F(Programs, PowersThatAreFloatsAreExact) {
  std::vector<float> bases;
  std::vector<float> exponents;
  std::vector<float> powers;
  for (int base = -300; base <= 300; ++base) {
    for (int exponent = 0; exponent < 24 && std::abs(std::pow(base, exponent)) < 0x1p24; ++exponent) {
      bases.push_back(base);
      exponents.push_back(exponent);
      powers.push_back(std::pow(base, exponent));
    }
  }
  const Dims shape{std::ssize(bases)};
  EXPECT_TRUE(
      same(apply<float>(Code::Pow, upload(DType::F32, shape, bases), upload(DType::F32, shape, exponents)), powers));
}

TEST_F(Programs, IntegersWrapAndNeverTrap) {
  checkIntegers<int32_t>(DType::I32);
  checkIntegers<uint32_t>(DType::U32);
  checkIntegers<int64_t>(DType::I64);
  checkIntegers<uint64_t>(DType::U64);
}

TEST_F(Programs, CastsMatchTheHostBitForBit) {
  std::vector<Half> halves(1 << 16);
  for (size_t i = 0; i < halves.size(); ++i) halves[i].bits = std::isnan(halfToFloat(i)) ? 0x7e00 : i;
  checkCasts(DType::F16, halves);
  checkCasts(DType::F32, floats(false));
  checkCasts(DType::I8, integers<int8_t>(false));
  checkCasts(DType::U16, integers<uint16_t>(false));
  checkCasts(DType::I32, integers<int32_t>(false));
  checkCasts(DType::U32, integers<uint32_t>(false));
  checkCasts(DType::I64, integers<int64_t>(false));
  checkCasts(DType::U64, integers<uint64_t>(false));
}

TEST_F(Programs, WalkReversedViewsOfEightAxes) {
  const Dims shape{2, 3, 2, 5, 2, 3, 2, 7};
  const auto values = wholeNumbers<int32_t>(shape.product(), -999, 999);
  Operand source = upload(DType::I32, shape, values);
  const int64_t origin = source.layout.offset;
  source.layout = source.layout.narrowed(3, 4, 5, -1).permuted({7, 6, 5, 4, 3, 2, 1, 0});
  const Operand result = array(DType::I32, source.layout.shape);
  Kernel kernel{Pointwise{}, {source.layout.shape}};
  kernel.sweep.store(result, kernel.sweep.load(source) + kernel.sweep.offsetIn(source.layout));
  launch(kernel);

  std::vector<int32_t> want(values.size());
  for (size_t i = 0; i < want.size(); ++i) want[i] = values[source.layout.locate(i) - origin] + source.layout.locate(i);
  EXPECT_TRUE(same(download<int32_t>(result), want));
}

TEST_F(Programs, LoadBeforeTheyStore) {
  const Operand x = upload<float>(DType::F32, {1}, {1});
  const Operand y = upload<float>(DType::F32, {1}, {2});
  Kernel kernel{Pointwise{}, {{1}}};
  kernel.sweep.store(x, kernel.sweep.load(y));
  kernel.sweep.store(y, kernel.sweep.load(x));
  launch(kernel);
  EXPECT_EQ(download<float>(x)[0], 2);
  EXPECT_EQ(download<float>(y)[0], 1);
}

TEST_F(Programs, PickNothingOutsideTheAxis) {
  Operand table = upload<int8_t>(DType::I8, {3}, {-5, 6, 7});
  table.layout.shape = {1};
  table.pickExtent = 3;
  table.pickStride = 1;
  const Operand result = array(DType::I32, {5});
  Kernel kernel{Pointwise{}, {{5}}};
  Sweep& sweep = kernel.sweep;
  const Expr index = sweep.load(upload<int32_t>(DType::I32, {5}, {2, -1, 0, 3, INT32_MAX}));
  sweep.store(result, sweep.pick(table, index, sweep.scalar(DType::I32, 1000)));
  launch(kernel);
  EXPECT_TRUE(same(download<int32_t>(result), {7, 1000, -5, 1000, 1000}));
}

}  // namespace
}  // namespace scoria::vulkan
