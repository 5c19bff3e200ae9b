// Mixed precision on AMX, real or emulated, against sums in double.
#ifdef __x86_64__
#include "cpu/brain_product.h"

#include <gtest/gtest.h>

#include <random>

#include "kernel/rounding.h"
#include "tests/tile_emulator.h"

namespace scoria::cpu {
namespace {

class NoScratch : public Allocator {
  Buffer allocate(int64_t /*bytes*/) override { throw std::bad_alloc(); }
  void release(const Buffer& /*buffer*/) noexcept override {}
};

struct Floats {
  Floats(int64_t rows, int64_t cols, bool flipped, std::mt19937& random)
      : values(rows * cols),
        buffer{reinterpret_cast<uint64_t>(values.data()), rows * cols * 4},
        layout(flipped ? Layout::dense({cols, rows}).permuted({1, 0}) : Layout::dense({rows, cols})) {
    std::ranges::generate(values, [&] { return std::normal_distribution<float>()(random); });
  }

  double rounded(int64_t row, int64_t col) const {
    return widen(convert<Brain>(values[row * layout.strides[0] + col * layout.strides[1]]));
  }

  std::vector<float> values;
  Buffer buffer;
  Layout layout;
};

TEST(Tiles, RoundAndMultiplyInEveryOrientation) {
  const Simd& simd = chooseSimd();
  if (std::string_view(simd.name) != "avx512" || !__builtin_cpu_supports("avx512bf16"))
    GTEST_SKIP() << "needs AVX-512 BF16";
  const TileEmulator emulator;
  ThreadPool pool(1);
  NoScratch scratch;
  const Machine machine{simd, pool, scratch, 1 << 20};
  std::mt19937 random(1);
  int turn = 0;
  // Whole and partial tiles, tall and wide or not, and depths of one block and of two.
  for (const auto [rows, cols, depth] :
       {std::array{48, 48, 64}, {37, 45, 33}, {21, 19, 7}, {32, 35, 601}, {5, 16, 580}, {16, 32, 1}}) {
    const bool flipsLeft = turn % 2 == 1, flipsRight = turn++ / 2 % 2 == 1;
    Floats a(rows, depth, flipsLeft, random), b(cols, depth, flipsRight, random), c(rows, cols, false, random);
    Kernel kernel{Gemm{Factor::of(a.layout, 0, 1),
                       Factor::of(b.layout, 0, 1),
                       Grouping::None,
                       {.buffer = &a.buffer, .layout = a.layout},
                       {.buffer = &b.buffer, .layout = b.layout}},
                  {{1, rows, cols}}};
    kernel.sweep.store({.buffer = &c.buffer, .layout = Layout::dense(kernel.sweep.shape)},
                       emit(kernel.sweep.program, accumulatorOf(DType::F32, true)));
    multiplyBrains(machine, kernel, avx512::brainLoops(true));
    for (int i = 0; i < rows * cols; ++i) {
      double sum = 0;
      for (int k = 0; k < depth; ++k) sum += a.rounded(i / cols, k) * b.rounded(i % cols, k);
      ASSERT_NEAR(c.values[i], sum, 1e-5 * std::sqrt(depth))
          << rows << "x" << cols << "x" << depth << ", element " << i;
    }

    const std::vector<float> sums = c.values;
    kernel.sweep.operands[0].dtype = kernel.sweep.program.code.back().type = DType::BF16;
    multiplyBrains(machine, kernel, avx512::brainLoops(true));
    for (int i = 0; i < rows * cols; ++i)
      ASSERT_EQ(reinterpret_cast<const Brain*>(c.values.data())[i].bits, convert<Brain>(sums[i]).bits)
          << "element " << i;
  }
}

}  // namespace
}  // namespace scoria::cpu
#endif
