// Kernels that treat each row by itself.
#include "cpu/kernels.h"

namespace scoria::cpu {
namespace {

template <class T>
void scanRow(T* out, const T* in, int64_t n, Combiner combiner) {
  // A double keeps a long running sum of floats accurate.
  using Total = std::conditional_t<std::is_integral_v<T>, T, double>;
  Total total = out[0] = in[0];
  for (int64_t i = 1; i < n; ++i) {
    const Total x = in[i];
    if (combiner == Combiner::Add) total += x;
    else if (combiner == Combiner::Mul) total *= x;
    else if (x != x || (combiner == Combiner::Max ? x > total : x < total)) total = x;
    out[i] = static_cast<T>(total);
  }
}

}  // namespace

void run(const Machine& machine, const Kernel& /*kernel*/, const Scan& family) {
  const Operand& in = family.input;
  const int64_t n = in.layout.shape[1];
  visitComputeType(in.dtype, [&]<class T>(T) {
    machine.pool.forRanges(in.layout.shape[0], n, [&](int64_t begin, int64_t end, Workspace& /*space*/) {
      for (int64_t row = begin; row < end; ++row) {
        scanRow(dataOf<T>(family.result) + row * n, dataOf<T>(in) + row * n, n, family.combiner);
      }
    });
  });
}

void run(const Machine& machine, const Kernel& /*kernel*/, const Rowwise& family) {
  const RowFunctions& rows = machine.simd.rows;
  const Dims& shape = family.input.layout.shape;
  const int64_t n = shape[1];
  const auto data = [](const Operand& operand) { return dataOf<float>(operand); };
  machine.pool.forRanges(shape[0], n + 32, [&](int64_t begin, int64_t end, Workspace& /*space*/) {
    if (const bool logarithm = family.kind == Rowwise::LogSoftmax;
        n <= kShortRow && (logarithm || family.kind == Rowwise::Softmax)) {
      return rows.softmaxOfShort(data(family.result) + begin * n, data(family.input) + begin * n, end - begin, n,
                                 logarithm);
    }
    for (int64_t row = begin; row < end; ++row) {
      const float* x = data(family.input) + row * n;
      float* y = data(family.result) + row * n;
      switch (family.kind) {
        case Rowwise::Softmax: rows.softmax(y, x, n); break;
        case Rowwise::LogSoftmax: rows.logSoftmax(y, x, n); break;
        case Rowwise::RMSNorm: rows.rmsNorm(y, x, data(family.weight), n, family.epsilon); break;
        case Rowwise::LayerNorm: rows.layerNorm(y, x, data(family.weight), data(family.bias), n, family.epsilon); break;
        case Rowwise::RMSNormGradient:
          data(family.inverseRms)[row] =
              rows.rmsNormGradient(y, x, data(family.weight), data(family.upstream) + row * n, n, family.epsilon);
      }
    }
  });
}

}  // namespace scoria::cpu
