#include "cpu/tiny_products.h"

#include <optional>

#include "cpu/product.h"

namespace scoria::cpu {
namespace {

constexpr int64_t kMostProducts = 512;

// One thread's copy of a factor's matrices for a bundle. Their outer index and their depth each walk one axis.
class Matrices {
 public:
  Matrices(const Simd& simd, const Operand& operand, const Factor& factor, Workspace& space)
      : batch_(factor.batch),
        data_(dataOf(operand)),
        pack_(simd.transfer(operand.dtype).pack),
        elements_(factor.outer.count() * factor.depth.count()),
        offsets_(space.take<int64_t>(elements_)),
        copy_(space.take<float>(elements_ * kBundle)) {
    const int64_t outers = factor.outer.count(), depths = factor.depth.count();
    // Elements that keep their order in memory are transposed in whole vectors.
    side_ = factor.outer.strides[0] < factor.depth.strides[0] ? Bundle::Side{copy_, 1, outers}
                                                              : Bundle::Side{copy_, depths, 1};
    for (int64_t i = 0; i < outers; ++i) {
      for (int64_t k = 0; k < depths; ++k)
        offsets_[i * side_.outerStride + k * side_.depthStride] =
            i * factor.outer.strides[0] + k * factor.depth.strides[0];
    }
    // Lanes without a product are multiplied too, and stale bits there could be slow subnormals.
    std::fill_n(copy_, elements_ * kBundle, 0);
  }

  Bundle::Side load(Range batches) const {
    std::array<int64_t, kBundle> starts;
    listOffsets(batch_, batches, starts.data());
    pack_({data_, starts.data(), lengthOf(batches), offsets_, elements_, copy_, kBundle, 0});
    return side_;
  }

 private:
  const Layout& batch_;
  const void* data_;
  void (*pack_)(const Packing&);
  int64_t elements_;
  int64_t* offsets_;
  float* copy_;
  Bundle::Side side_;
};

}  // namespace

bool areTinyProducts(const Kernel& kernel) {
  const Gemm& gemm = std::get<Gemm>(kernel.family);
  const auto isPlain = [](const Factor& factor) { return factor.outer.rank() == 1 && factor.depth.rank() == 1; };
  const int64_t results = gemm.a.outer.count() * gemm.b.outer.count(), depth = gemm.a.depth.count();
  const int64_t batches = kernel.sweep.shape[0];
  return batches > 1 && depth <= 32 && results * std::max<int64_t>(depth, 1) <= std::min(kMostProducts, 64 * batches) &&
         computeType(gemm.left.dtype) == DType::F32 && !gemm.paired && isPlain(gemm.a) && isPlain(gemm.b);
}

void runTinyProducts(const Machine& machine, const Kernel& kernel, const Epilogue& epilogue) {
  const Gemm& gemm = std::get<Gemm>(kernel.family);
  const Dims& shape = kernel.sweep.shape;
  const int64_t rows = shape[1], cols = shape[2], results = rows * cols, depth = gemm.a.depth.count();
  const Operand* target = epilogue.directTarget();
  const bool direct = target != nullptr && (rows == 1 || target->layout.strides[1] == cols);
  const auto store = machine.simd.transfer(DType::F32).store;
  const int64_t cost = kBundle * (results + (rows + cols) * depth);
  machine.pool.forRanges(ceilDiv(shape[0], kBundle), cost, [&](int64_t begin, int64_t end, Workspace& space) {
    const Matrices a(machine.simd, gemm.left, gemm.a, space), b(machine.simd, gemm.right, gemm.b, space);
    auto* sums = space.take<float>((results + 1) * kBundle);
    auto* unfinished = space.take<float>(direct ? 0 : results * kBundle);
    std::optional<Epilogue::Finisher> finisher;
    if (!direct) finisher.emplace(epilogue, space);
    const int64_t pitch = direct ? target->layout.strides[0] : results;
    for (int64_t first = begin * kBundle; first < std::min(end * kBundle, shape[0]); first += kBundle) {
      const int64_t count = std::min(kBundle, shape[0] - first);
      machine.simd.multiplyBundle(
          {a.load({first, first + count}), b.load({first, first + count}), sums, rows, cols, depth, count});
      store({direct ? dataOf<float>(*target) + first * pitch : unfinished, 1, pitch, results, count}, sums);
      for (int64_t i = 0; finisher && i < count; ++i)
        finisher->finish({first + i, {0, rows}, {0, cols}}, reinterpret_cast<std::byte*>(unfinished + i * results));
    }
  });
}

}  // namespace scoria::cpu
