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
};
inline constexpr int64_t kStripRows = 6;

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

struct RowFunctions {
  // Of scale * x. With zeroIfMasked, a row of only -Inf gives zeros.
  void (*softmax)(float* y, const float* x, int64_t n, float scale, bool zeroIfMasked);
  void (*logSoftmax)(float* y, const float* x, int64_t n);
  // Turns g, the gradient of p = softmax(scale * x), into that of x.
  void (*softmaxGradient)(float* g, const float* p, int64_t n, float scale);
  void (*rmsNorm)(float* y, const float* x, const float* weight, int64_t n, float epsilon);
  void (*layerNorm)(float* y, const float* x, const float* weight, const float* bias, int64_t n, float epsilon);
  // Returns 1/rms.
  float (*rmsNormGradient)(float* dx, const float* x, const float* weight, const float* dy, int64_t n, float epsilon);
  // The first position from `start` that is above the bar or NaN, else n.
  int64_t (*findAbove)(const float* x, int64_t start, int64_t n, float bar);
};

inline constexpr int64_t kPhiloxBlock = 1024;

struct Simd {
  const char* name;
  Primitive (*primitive)(Code code, DType type);
  Primitive (*cast)(DType from, DType to);
  Fold (*fold)(Combiner combiner, DType type);
  Transfer (*transfer)(DType dtype);
  Multiplier (*multiplier)(DType type);
  RowFunctions rows;
  // Up to kPhiloxBlock elements, the first of which comes from the first word of `counter`.
  void (*philox)(const Philox& philox, uint64_t seed, uint64_t counter, void* out, int64_t n);
};

// The best set that this processor runs, or the one that SCORIA_CPU_ISA names.
const Simd& chooseSimd();

}  // namespace scoria::cpu
