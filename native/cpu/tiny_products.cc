#include "cpu/tiny_products.h"

namespace scoria::cpu {
namespace {

constexpr int64_t kMostProducts = 256;

// A factor whose outer index and depth each walk one axis.
struct Matrices {
  const float* data;
  const Factor& factor;

  const float* at(int64_t batch) const {
    return data + (factor.batch.rank() == 1 ? batch * factor.batch.strides[0] : factor.batch.locate(batch));
  }
};

float dot(const float* a, int64_t aStride, const float* b, int64_t bStride, int64_t depth) {
  float sum = 0;
  for (; depth > 0; --depth, a += aStride, b += bStride) sum += *a * *b;
  return sum;
}

}  // namespace

bool areTinyProducts(const Kernel& kernel) {
  const Gemm& gemm = std::get<Gemm>(kernel.family);
  const auto isPlain = [](const Factor& factor) { return factor.outer.rank() == 1 && factor.depth.rank() == 1; };
  const int64_t results = gemm.a.outer.count() * gemm.b.outer.count(), depth = gemm.a.depth.count();
  return kernel.sweep.shape[0] > 1 && results <= kMostProducts && depth <= 32 && results * depth <= kMostProducts &&
         kernel.operands[0].dtype == DType::F32 && kernel.operands[1].dtype == DType::F32 && isPlain(gemm.a) &&
         isPlain(gemm.b);
}

void runTinyProducts(const Machine& machine, const Kernel& kernel, const Epilogue& epilogue) {
  const Gemm& gemm = std::get<Gemm>(kernel.family);
  const Matrices a{dataOf<float>(kernel.operands[0]), gemm.a}, b{dataOf<float>(kernel.operands[1]), gemm.b};
  const int64_t rows = kernel.sweep.shape[1], cols = kernel.sweep.shape[2], depth = gemm.a.depth.count();
  const auto multiply = [&](float* sums, int64_t rowStride, int64_t batch, int64_t firstCol) {
    const float* left = a.at(batch);
    const float* right = b.at(batch) + firstCol * gemm.b.outer.strides[0];
    for (int64_t row = 0; row < rows; ++row, left += gemm.a.outer.strides[0], sums += rowStride) {
      for (int64_t col = 0; col < cols; ++col) {
        sums[col] =
            dot(left, gemm.a.depth.strides[0], right + col * gemm.b.outer.strides[0], gemm.b.depth.strides[0], depth);
      }
    }
  };
  const int64_t cost = rows * cols * (depth + 1);
  machine.pool.forRanges(kernel.sweep.shape[0], cost, [&](int64_t begin, int64_t end, Workspace& space) {
    if (const Operand* direct = epilogue.directTarget()) {
      const Dims& strides = direct->layout.strides;
      for (int64_t i = begin; i < end; ++i) multiply(dataOf<float>(*direct) + i * strides[0], strides[1], i, 0);
      return;
    }
    Epilogue::Finisher finisher(epilogue, space);
    auto* sums = space.take<float>(kMostProducts);
    for (int64_t i = begin; i < end; ++i) {
      multiply(sums, cols, i, 0);
      if (gemm.paired) multiply(sums + rows * cols, cols, i, cols);
      finisher.finish({i, {0, rows}, {0, cols}}, reinterpret_cast<std::byte*>(sums), rows * cols * sizeOf(DType::F32));
    }
  });
}

}  // namespace scoria::cpu
