// The kernel families: all that a back end must run. No kernel is launched with an empty result.
#pragma once

#include <variant>

#include "kernel/sweep.h"

namespace scoria {

// The numbering is shared with Go and with the shaders.
enum class Combiner : uint8_t { Add, Mul, Max, Min, Set };

// The value that leaves others unchanged, as a number to convert to any dtype.
double identityOf(Combiner combiner);
// Set has no code.
Code codeOf(Combiner combiner);

// Runs the sweep.
struct Pointwise {
  static constexpr const char* kName = "pointwise";
};

// Folds the sweep's result over its trailing axes, none of which is empty. The sweep stores nothing.
// Operands: the dense result.
struct Reduce {
  static constexpr const char* kName = "reduce";
  Combiner combiner = Combiner::Add;
  int keptRank = 0;
};

// Running folds along the rows of a dense [rows, n] array of F32, F64, 32-bit integers, or U64 where
// Backend::scansU64. Operands: input, result.
struct Scan {
  static constexpr const char* kName = "scan";
  Combiner combiner = Combiner::Add;
};

// One side of a GEMM. Each index may walk several axes, which is how a convolution reads its patches in place.
struct Factor {
  Layout batch;
  Layout outer;
  Layout depth;

  // Cuts a layout's axes at those two places.
  static Factor of(const Layout& layout, int batchEnd, int outerEnd);
};

enum class Grouping : uint8_t {
  None,
  Rows,   // rows offsets[g] to offsets[g+1] meet batch g of b; the product is zero in other rows
  Depth,  // batch g sums over depths offsets[g] to offsets[g+1] alone
};

// product[i, m, n] is the sum over k of a[i, m, k] * b[i, n, k]. The sweep, of shape [batch, M, N], is the epilogue.
// a and b have the same compute type.
// Operands: a, b, then those present of the ascending in-range I32 offsets, the dense I32 picks, and the diagonal's
// destination.
struct Gemm {
  static constexpr const char* kName = "gemm";
  Factor a;
  Factor b;
  Grouping grouping = Grouping::None;
  bool diagonal = false;
  // These two only where Backend::extendsGemm.
  bool paired = false;  // b has 2N rows, and Code::Product with slot 1 gives product[i, m, N + n]
  bool picked = false;  // with Grouping::Rows: row m of a is picks[m] steps along its picked axis, or zero outside it
};

// The first positions of each row in stable sorted order. NaN is largest, and -0 equals +0.
// Operands: dense [rows, n] keys, dense [rows, kept] I32 positions.
struct Sort {
  static constexpr const char* kName = "sort";
  static constexpr int64_t kFewestColumns = 16;
  bool descending = false;
  bool nanFirst = false;
  // These two only where Backend::extendsSort.
  bool values = false;   // the result is the whole rows, sorted
  bool columns = false;  // F32 keys [rows, n, columns] give one position each, [rows, columns]; NaN comes first
};

// Groups positions by key, stably. A key outside [0, buckets) goes after all others.
// Operands, all dense and 32 bits wide: keys [n], order [n], its inverse [n], offsets [buckets+1].
struct Bucket {
  static constexpr const char* kName = "bucket";
};

// Combines row i of the updates into row indices[i] of the target, in a fixed order. Other indices are skipped.
// Operands, all dense: target [n, width], I32 indices [m], updates [m, width].
struct Scatter {
  static constexpr const char* kName = "scatter";
  Combiner combiner = Combiner::Add;
  int64_t parts = 1;  // a promise: of that many equal runs of updates, each stays within its own run of the target
};

// Fills a dense array. Operands: U64 [seed, round], result.
struct Philox {
  static constexpr const char* kName = "philox";
  enum Kind : uint8_t {
    Uniform,  // F32: min(u * scale + shift, ceiling)
    Normal,   // F32: z * scale + shift
    Keep,     // Bool: u >= shift
  };
  Kind kind = Uniform;
  float scale = 1;
  float shift = 0;
  float ceiling = 1;
};

// Work on whole rows of dense F32 [rows, n] arrays.
struct Rowwise {
  static constexpr const char* kName = "rowwise";
  enum Kind : uint8_t {
    Softmax,          // operands: x, result
    LogSoftmax,       // the same
    RMSNorm,          // x, result, weight
    RMSNormGradient,  // x, its gradient, weight, the result's gradient, 1/rms [rows] (written)
    LayerNorm,        // x, result, weight, bias
  };
  Kind kind = Softmax;
  float epsilon = 0;
};

// F32 attention over [batch, time, head, width] views whose last axis is dense.
// Operands: q, k, v, then the result, or else its gradient and those of q, k and v; last, if masked, a Bool
// [batch, head, query, key] view.
struct Attention {
  static constexpr const char* kName = "attention";
  float scale = 1;
  bool causal = false;
  bool masked = false;
  bool gradient = false;
};

struct Kernel {
  std::variant<Pointwise, Reduce, Scan, Gemm, Sort, Bucket, Scatter, Philox, Rowwise, Attention> family;
  std::vector<Operand> operands;
  Sweep sweep;

  template <class Family>
  bool is() const {
    return std::holds_alternative<Family>(family);
  }
  const char* familyName() const {
    return std::visit([](const auto& f) { return f.kName; }, family);
  }
};

// Calls f with every operand that has a buffer.
template <class K, class F>
void forEachOperand(K& kernel, F&& f) {
  for (auto& operand : kernel.operands) f(operand);
  for (auto& operand : kernel.sweep.operands) {
    if (operand.buffer != nullptr) f(operand);
  }
}

// A kernel that folds a dense [parts, n] array of partial results into n.
Kernel foldParts(Combiner combiner, const Operand& parts, const Operand& result);

}  // namespace scoria
