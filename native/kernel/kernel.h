// The kernel families: all that a back end must run. No kernel is launched with an empty result.
// A family names its operands, and lists them in operandsOf. An optional one is absent if it has no buffer.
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

  static std::array<Operand*, 0> operandsOf(auto& /*k*/) { return {}; }
};

// Folds the sweep's result over its trailing axes, none of which is empty. The sweep stores nothing.
struct Reduce {
  static constexpr const char* kName = "reduce";
  Combiner combiner = Combiner::Add;
  int keptRank = 0;
  Operand result;       // dense
  bool steady = false;  // as in Gemm, for the kept axes

  static auto operandsOf(auto& k) { return std::array{&k.result}; }
};

// Running folds along the rows of a dense [rows, n] array of F32, F64, 32-bit integers, or U64 where
// Backend::scansU64.
struct Scan {
  static constexpr const char* kName = "scan";
  Combiner combiner = Combiner::Add;
  Operand input;
  Operand result;

  static auto operandsOf(auto& k) { return std::array{&k.input, &k.result}; }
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
// a walks `left` and b walks `right`, which have the same compute type.
struct Gemm {
  static constexpr const char* kName = "gemm";
  Factor a;
  Factor b;
  Grouping grouping = Grouping::None;
  Operand left;
  Operand right;  // may be encoded, as far as walksBlocks allows
  // With a grouping: I32, ascending and in range. Or U32, each of which counts as the highest so far.
  Operand offsets;
  Operand diagonal;  // optional: receives the diagonal of the sweep's result
  // These two only where Backend::runsExtended.
  bool paired = false;  // b has 2N rows, and Code::Product with slot 1 gives product[i, m, N + n]
  // Optional dense I32, with Grouping::Rows: row m of a is picks[m] steps along its picked axis, or zero outside it.
  Operand picks;
  bool steady = false;  // a row's bits may not depend on how many rows there are
  // These only where Backend::extendsGemm.
  Layout frame;               // of a stencil, as stencil.h says
  bool channelsLast = false;  // likewise
  Operand columnSums;         // I32, where F32 rows are rounded to bytes as they are read: see cpu/byte_product.h

  // Whether b, if it is encoded, runs over whole blocks along its depth or else along its outer axis.
  bool walksBlocks() const;
  static auto operandsOf(auto& k) {
    return std::array{&k.left, &k.right, &k.offsets, &k.diagonal, &k.picks, &k.columnSums};
  }
};

// The first positions of each row in stable sorted order. NaN is largest, and -0 equals +0.
struct Sort {
  static constexpr const char* kName = "sort";
  static constexpr int64_t kFewestColumns = 16;
  bool descending = false;
  bool nanFirst = false;
  // These two only where Backend::extendsSort.
  bool values = false;   // the result is the whole rows, sorted
  bool columns = false;  // F32 keys [rows, n, columns] give one position each, [rows, columns]; NaN comes first
  Operand keys;          // dense [rows, n]
  Operand result;        // dense [rows, kept] I32 positions

  static auto operandsOf(auto& k) { return std::array{&k.keys, &k.result}; }
};

// Groups positions by key, stably. A key outside [0, buckets) goes after all others.
// Its operands are dense and 32 bits wide.
struct Bucket {
  static constexpr const char* kName = "bucket";
  Operand keys;     // [n]
  Operand order;    // [n]
  Operand inverse;  // [n], of the order
  Operand offsets;  // [buckets + 1]

  static auto operandsOf(auto& k) { return std::array{&k.keys, &k.order, &k.inverse, &k.offsets}; }
};

// Combines row i of the updates into row indices[i] of the target, in a fixed order. Other indices are skipped.
// Its operands are dense.
struct Scatter {
  static constexpr const char* kName = "scatter";
  Combiner combiner = Combiner::Add;
  int64_t parts = 1;  // a promise: of that many equal runs of updates, each stays within its own run of the target
  Operand target;     // [n, width]
  Operand indices;    // I32 [m]; or [parts, m/parts] of a width of 1, each from its run's start or, if negative, end
  Operand updates;    // [m, width]

  static auto operandsOf(auto& k) { return std::array{&k.target, &k.indices, &k.updates}; }
};

// Fills a dense array.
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
  Operand state;  // U64 [seed, round]
  Operand result;

  static auto operandsOf(auto& k) { return std::array{&k.state, &k.result}; }
};

// Draws a position from each row, as the op SampleLogits says.
struct Sample {
  static constexpr const char* kName = "sample";
  static constexpr int64_t kMostRows = 256;
  static constexpr int64_t kLongestRow = 1 << 19;
  float temperature = 1;  // positive and finite
  int64_t topK = 0;       // at most n, and zero for no bound
  float topP = 1;
  float minP = 0;       // at most 1: lighter candidates are dropped last
  bool strict = false;  // a row whose largest logit is not finite gives -1
  Operand logits;       // dense F32 [rows, n]
  Operand state;        // as in Philox. Without it the first maximum wins.
  Operand result;       // dense I32 [rows]

  bool sorts() const { return topK > 0 || topP < 1; }
  static auto operandsOf(auto& k) { return std::array{&k.logits, &k.state, &k.result}; }
};

// Work on whole rows of dense F32 [rows, n] arrays.
struct Rowwise {
  static constexpr const char* kName = "rowwise";
  enum Kind : uint8_t { Softmax, LogSoftmax, RMSNorm, RMSNormGradient, LayerNorm };
  Kind kind = Softmax;
  float epsilon = 0;
  Operand input;
  Operand result;  // for RMSNormGradient, the input's gradient
  Operand weight;  // of the norms
  Operand bias;    // of LayerNorm
  // For RMSNormGradient.
  Operand upstream;     // the gradient of the norm's result
  Operand inverseRms;   // [rows], written
  bool steady = false;  // as in Gemm, and the same bits are wanted within a gang and outside it

  static auto operandsOf(auto& k) {
    return std::array{&k.input, &k.result, &k.weight, &k.bias, &k.upstream, &k.inverseRms};
  }
};

// Attention over [batch, time, head, width] views whose last axis is dense.
struct Attention {
  static constexpr const char* kName = "attention";
  float scale = 1;
  bool causal = false;
  int64_t window = 0;  // a query sees only keys that are nearer than this, unless it is zero
  float softCap = 0;   // scaled scores become softCap * tanh(score / softCap), unless it is zero
  Operand queries;
  Operand keys;
  Operand values;
  Operand result;
  Operand mask;   // optional Bool [batch, head, query, key]
  Operand bias;   // optional F32 of the same shape, added to the scores
  Operand sinks;  // optional F32 [head]: logits that join the softmax's denominator
  // With the result's gradient in place of the result, the kernel writes the gradients of its inputs.
  Operand upstream;
  Operand queryGradient;
  Operand keyGradient;
  Operand valueGradient;

  bool isGradient() const { return static_cast<bool>(upstream); }
  static auto operandsOf(auto& k) {
    return std::array{&k.queries, &k.keys,     &k.values,        &k.result,      &k.mask,         &k.bias,
                      &k.sinks,   &k.upstream, &k.queryGradient, &k.keyGradient, &k.valueGradient};
  }
};

// Stores new keys and values in their texts' pages, and then attends causally over each text. A row's bits depend on
// its own text alone: not on the other spans, on where its own span begins, or on the shapes of the pages and the
// table.
struct PagedAttention {
  static constexpr const char* kName = "paged_attention";
  static constexpr int64_t kPageTokens = 32;
  float scale = 1;
  float softCap = 0;  // these two and the sinks are as in Attention
  int64_t window = 0;
  Operand queries;  // these three are F32 [row, head, width], with a dense last axis
  Operand keys;
  Operand values;
  Operand keyPages;    // dense F32, F16 or BF16 [page, head, width, kPageTokens]
  Operand valuePages;  // likewise [page, head, kPageTokens, width]
  // Dense I32 [span, 3]: its first row, its number of rows, which may be zero, and its text's length with those. Rows
  // ascend.
  Operand spans;
  // Dense I32 [span, n]: each text's pages in order. Only those that hold a key which some row sees need be valid.
  Operand table;
  Operand sinks;
  Operand result;  // dense F32 [row, head, width], and zero in the rows of no span

  static auto operandsOf(auto& k) {
    return std::array{&k.queries, &k.keys,  &k.values, &k.keyPages, &k.valuePages,
                      &k.spans,   &k.table, &k.sinks,  &k.result};
  }
};

// Decodes rows of whole blocks.
struct Decode {
  static constexpr const char* kName = "decode";
  Operand blocks;  // encoded [rows, n], dense along n
  Operand picks;   // optional dense I32 [m]: the rows that are wanted. One out of range gives NaN.
  Operand result;  // dense F32 [rows, n], or [m, n]

  static auto operandsOf(auto& k) { return std::array{&k.blocks, &k.picks, &k.result}; }
};

struct Kernel {
  std::variant<Pointwise, Reduce, Scan, Gemm, Sort, Bucket, Scatter, Philox, Sample, Rowwise, Attention, PagedAttention,
               Decode>
      family;
  Sweep sweep;
  int companions = 0;  // in a plan, the kernels after this one that run together with it: see Backend::gangAt

  template <class Family>
  bool is() const {
    return std::holds_alternative<Family>(family);
  }
  const char* familyName() const {
    return std::visit([](const auto& f) { return f.kName; }, family);
  }
};

// Calls f with each of the family's own operands that is present.
template <class K, class F>
void forEachNamedOperand(K& kernel, F&& f) {
  const auto visit = [&](auto& family) {
    for (auto* operand : family.operandsOf(family)) {
      if (*operand) f(*operand);
    }
  };
  std::visit(visit, kernel.family);
}

// Calls f with every operand that has a buffer.
template <class K, class F>
void forEachOperand(K& kernel, F&& f) {
  forEachNamedOperand(kernel, f);
  for (auto& operand : kernel.sweep.operands) {
    if (operand) f(operand);
  }
}

// A kernel that folds a dense [parts, n] array of partial results into n.
Kernel foldParts(Combiner combiner, const Operand& parts, const Operand& result);

}  // namespace scoria
