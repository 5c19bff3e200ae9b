// The whole product on AMX, real or emulated, against the vector kernels that Go's tests hold to an oracle.
#ifdef __x86_64__
#include <gtest/gtest.h>

#include <random>

#include "cpu/team.h"
#include "tests/tile_emulator.h"

namespace scoria::cpu {
namespace {

class Heap : public Allocator {
  Buffer allocate(int64_t bytes) override { return {reinterpret_cast<uint64_t>(std::malloc(bytes)), bytes}; }
  void release(const Buffer& buffer) noexcept override { std::free(reinterpret_cast<void*>(buffer.address)); }
};

template <class T>
Buffer bufferOf(std::vector<T>& values) {
  return {reinterpret_cast<uint64_t>(values.data()), static_cast<int64_t>(values.size() * sizeof(T))};
}

TEST(Tiles, MultiplyAsVectorsDo) {
  const Simd& simd = chooseSimd();
  if (std::string_view(simd.name) != "avx512" || !__builtin_cpu_supports("avx512vnni"))
    GTEST_SKIP() << "needs AVX-512 VNNI";
  const TileEmulator emulator;
  ThreadPool pool(1);
  Heap heap;
  const Machine machine{simd, pool, heap, 1 << 20};
  std::mt19937 random(1);
  constexpr int64_t kCols = 45, kDepth = 256;
#define X(name, number, length, bytes) Format::name,
  for (const Format format : {SCORIA_FORMATS(X)}) {
#undef X
    for (const int64_t rows : {7, 41}) {
      // These bytes make every scale finite, and small whole numbers are the same in BF16.
      std::vector<uint8_t> blocks(blockOf(format).bytesOf(kCols * kDepth) + kEncodedSlack);
      std::ranges::generate(blocks, [&] { return (random() & 0x9f) | 0x20; });
      std::vector<float> x(rows * kDepth), got(rows * kCols), want(rows * kCols);
      std::ranges::generate(x, [&] { return static_cast<float>(random() % 201) - 100; });
      Buffer left = bufferOf(x), right = bufferOf(blocks), result;
      const Layout a = Layout::dense({rows, kDepth}), b = Layout::dense({kCols, kDepth});
      Kernel kernel{Gemm{Factor::of(a, 0, 1),
                         Factor::of(b, 0, 1),
                         Grouping::None,
                         {.buffer = &left, .layout = a},
                         {.buffer = &right, .layout = b, .format = format}},
                    {{1, rows, kCols}}};
      kernel.sweep.store({.buffer = &result, .layout = Layout::dense(kernel.sweep.shape)},
                         emit(kernel.sweep.program, {.code = Code::Product}));

      result = bufferOf(got);
      ASSERT_TRUE(Team(kernel, simd.quantized(format, true)).run(machine));
      result = bufferOf(want);
      if (format != Format::BF16) {
        ASSERT_TRUE(Team(kernel, simd.quantized(format, false)).run(machine));
        EXPECT_EQ(got, want) << "format " << static_cast<int>(format) << ", rows " << rows;
        continue;
      }
      for (int64_t i = 0; i < rows * kCols; ++i) {
        double sum = 0, size = 0;
        for (int64_t k = 0; k < kDepth; ++k) {
          const double term = double{x[i / kCols * kDepth + k]} *
                              widen(reinterpret_cast<const Brain*>(blocks.data())[i % kCols * kDepth + k]);
          sum += term;
          size += std::abs(term);
        }
        ASSERT_NEAR(got[i], sum, 4e-6 * size) << "BF16, rows " << rows << ", element " << i;
      }
    }
  }
}

}  // namespace
}  // namespace scoria::cpu
#endif
