// The inner loops, compiled once for each instruction set. Everything else in cpu/ is compiled once and calls these.
#pragma once

#include "kernel/kernel.h"

namespace scoria::cpu {

// A rectangle of elements in memory. Strides count elements.
struct Block {
  void* data;
  int64_t rowStride;
  int64_t colStride;
  int64_t rows;
  int64_t cols;
};

inline constexpr int64_t kStripRows = 6;

// Memory that will soon be needed: `count` times, `step` bytes apart, kStripRows cache lines that are `pitch` apart.
// The GEMM's inner loop asks for a little of it at a time, so that waiting for memory overlaps with arithmetic.
struct Lookahead {
  const void* at = nullptr;
  int64_t pitch = 0;
  int64_t step = 0;
  int64_t count = 0;
};

// Up to kStripRows rows of a, times packed panels of b. Strides count elements.
struct Strip {
  const void* a;
  int64_t aRowStride;
  int64_t aDepthStride;
  const void* b;
  int64_t panelPitch;
  void* c;
  int64_t cRowStride;
  int64_t rows;
  int64_t cols;
  int64_t depth;
  bool accumulate;
  Lookahead* ahead;  // a list that ends with a count of zero, which this uses up; or null
};

inline constexpr int64_t kMostRowsAcross = 4;

// A few rows of a, dense along the depth, times rows of b that are read where they lie. One of b's strides is 1; unless
// it is the depth's, a has at most kMostRowsAcross rows. Both a and c have b's compute type.
struct Dots {
  const void* a;
  int64_t aRowStride;
  const void* b;
  int64_t bRowStride;
  int64_t bDepthStride;
  void* c;
  int64_t cRowStride;
  int64_t rows;
  int64_t cols;
  int64_t depth;
  bool accumulate;
};

inline constexpr int64_t kBundle = 64;

// Small F32 products of one shape, side by side: each element is kBundle floats, one from each product. Strides count
// such elements. The elements of c have only `count` floats, and it needs room for kBundle more.
struct Bundle {
  struct Side {
    const float* data;
    int64_t outerStride;
    int64_t depthStride;
  };
  Side a;
  Side b;
  float* c;
  int64_t rows;
  int64_t cols;
  int64_t depth;
  int64_t count;  // of the products that are present
};

// Element (j, k) of the source lies at across[j] + along[k]. It goes to panel j / width, at k * width + j % width.
struct Packing {
  const void* source;
  const int64_t* across;
  int64_t count;
  const int64_t* along;
  int64_t depth;
  void* panels;
  int64_t width;
  int64_t panelPitch;
};

// A register is a dense array of one compute type.
using Primitive = void (*)(void* out, const void* a, const void* b, const void* c, int64_t n);
using Fold = void (*)(void* out, const void* in, int64_t rows, int64_t cols);

// One instruction of a chain: F32 arithmetic on a few vectors, which stay in the processor's registers from link to
// link. The results are those of the primitives, bit for bit.
struct Link {
  enum Op : uint8_t {
    End,
    // These work on the held value alone.
    Neg,
    Abs,
    Sqrt,
    Exp,
    Sigmoid,
    Tanh,
    Erf,
    // These also read, or write, an operand.
    Load,
    Store,
    Add,
    Sub,
    SubFrom,
    Mul,
    Div,
    DivInto,
    Max,
    Min,
    AtLeast,
    AtMost,
    HalfPower,
  };
  Op op = End;
  bool perRow = false;  // the operand has one element for each row
  float* at = nullptr;
  int64_t rowStride = 0;
  int64_t ahead = 0;  // how many bytes past the operand to prefetch, if any
};

// Tiles of 2x2 results of a 3x3 convolution that are neighbours in one row, at most one vector of them.
struct TileRun {
  int64_t input;   // the offset of the first tile's 4x4 inputs
  int64_t panel;   // of its place in the packed panels
  int64_t column;  // its number among the tiles that are multiplied together
  int64_t output;  // the offset of its first result
  int64_t rows;    // of results: 2, or 1 at an odd height's end
  int64_t cols;    // of results
};

// The transforms of Winograd's F(2x2, 3x3), for one channel. Its 16 terms lie `termPitch` apart.
struct Winograd {
  int64_t runTiles;
  // Writes whole vectors, and reads nothing from `end` on. Prefetches the same places `ahead` floats further.
  void (*split)(float* terms, int64_t termPitch, const float* image, const float* end, int64_t rowStride, int64_t ahead,
                std::span<const TileRun> runs);
  void (*join)(float* image, int64_t rowStride, const float* terms, int64_t termPitch, std::span<const TileRun> runs);
};

struct Transfer {
  void (*load)(void* reg, const Block& from);
  void (*store)(const Block& to, const void* reg);
  void (*pick)(void* reg, const Block& from, const int32_t* index, int64_t extent, int64_t stride, const void* outside);
  void (*pack)(const Packing& packing);
};

struct Multiplier {
  int64_t panelWidth;
  void (*multiply)(const Strip& strip);
};

inline constexpr int64_t kMostOfShort = 32;
inline constexpr int64_t kShortRow = 12;
inline constexpr int64_t kColumnBlock = 1024;

struct RowFunctions {
  void (*softmax)(float* y, const float* x, int64_t n);
  // Of many dense rows of at most kShortRow.
  void (*softmaxOfShort)(float* y, const float* x, int64_t rows, int64_t n, bool logarithm);
  void (*logSoftmax)(float* y, const float* x, int64_t n);
  void (*rmsNorm)(float* y, const float* x, const float* weight, int64_t n, float epsilon);
  void (*layerNorm)(float* y, const float* x, const float* weight, const float* bias, int64_t n, float epsilon);
  // Returns 1/rms.
  float (*rmsNormGradient)(float* dx, const float* x, const float* weight, const float* dy, int64_t n, float epsilon);
  // The first position from `start` that is above the bar or NaN, else n.
  int64_t (*findAbove)(const float* x, int64_t start, int64_t n, float bar);
  // For each of many dense rows, the positions of its least keys in a stable order: at most kMostOfShort of them.
  void (*leastOfShort)(int32_t* positions, const int32_t* keys, int64_t rows, int64_t n, int64_t kept);
  // For each of Sort::kFewestColumns to kColumnBlock columns of n, the position of its first NaN, or else its extreme.
  void (*extremesOfColumns)(int32_t* positions, const float* x, int64_t n, int64_t stride, int64_t cols, bool largest);
};

template <class Key>
struct Sorter {
  void (*sort)(Key* keys, int64_t n);
  // Copies the keys below the pivot to the front of `out` and the others to its back. Returns how many are below.
  int64_t (*split)(Key* out, const Key* keys, int64_t n, Key pivot);
};
using Sorters = std::pair<Sorter<int32_t>, Sorter<int64_t>>;

inline constexpr int64_t kPhiloxBlock = 1024;

struct AttentionLoops;
struct ConvolutionLoops;
struct LayerLoops;
struct PagedMeeting;
struct Share;
struct QuantizedKernels;

struct Simd {
  const char* name;
  Primitive (*primitive)(Code code, DType type);
  Primitive (*cast)(DType from, DType to);
  Primitive halfPower;  // of F32, where every exponent is the same: 0.5, 1.5 or 2.5
  // Of F32: a < b ? b : a if `larger`, else b < a ? b : a.
  Primitive (*bound)(bool larger);
  void (*chain)(const Link* links, int64_t rows, int64_t cols);
  Fold (*fold)(Combiner combiner, DType type);
  Transfer (*transfer)(DType dtype);
  Multiplier (*multiplier)(DType type);
  void (*dots)(const Dots& dots, DType bType);
  // Of floats, with the bits of `multiplier` over blocks of that depth. It never accumulates.
  void (*orderedDots)(const Dots& dots, DType bType, int64_t block);
  void (*multiplyBundle)(const Bundle& bundle);
  Winograd winograd;
  RowFunctions rows;
  Sorters sorters;
  // Up to kPhiloxBlock elements, the first of which comes from the first word of `counter`.
  void (*philox)(const Philox& philox, uint64_t seed, uint64_t counter, void* out, int64_t n);
  const AttentionLoops* attention;
  void (*attendPages)(const PagedMeeting& meeting, const Share& share);
  const ConvolutionLoops* convolution;
  const LayerLoops* layers;
  // With `tiles`, those of AVX-512 use AMX. See quantizedKernels.
  QuantizedKernels (*quantized)(Format format, bool tiles);
};

// The best set that this processor runs, or the one that SCORIA_CPU_ISA names.
const Simd& chooseSimd();

}  // namespace scoria::cpu
