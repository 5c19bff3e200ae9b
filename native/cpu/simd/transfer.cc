// Moves elements between memory and registers, and between types.
#include "cpu/simd/independent.h"
#include "cpu/simd/vector.h"

namespace scoria::cpu::SCORIA_ISA {
namespace {

// Elements of 32 and 64 bits move as plain words, whatever they mean.
template <class T>
using Moved = std::conditional_t<sizeof(T) == 4, uint32_t, std::conditional_t<sizeof(T) == 8, uint64_t, T>>;

// Short rows are common, and the compiler's own loops spend longer on choosing a strategy than on them.
template <class T, class F>
HWY_INLINE void forColumns(int64_t cols, const F& f) {
  constexpr int64_t kStep = sizeof(T) >= 4 ? kLanes : 2 * kLanes;
  int64_t col = 0;
  for (; col + kStep <= cols; col += kStep) {
    SCORIA_INDEPENDENT_TURNS
    for (int64_t i = 0; i < kStep; ++i) f(col + i);
  }
  for (; col < cols; ++col) f(col);
}

// Rows of whole vectors of words, where a column stride of 0 repeats a row's first.
template <int64_t kColStride>
HWY_INLINE void copyVectors(void* target, int64_t toStride, const void* source, int64_t fromStride, int64_t rows,
                            int64_t cols) {
  auto* to = static_cast<float*>(target);
  const auto* from = static_cast<const float*>(source);
  const auto read = [&](int64_t col) { return kColStride == 0 ? splat(*from) : load(from + col); };
  if (cols == kLanes) {
#pragma GCC unroll 4
    for (; rows > 0; --rows, to += toStride, from += fromStride) store(to, read(0));
  }
  for (; rows > 0; --rows, to += toStride, from += fromStride) {
#pragma GCC unroll 2
    for (int64_t col = 0; col < cols; col += kLanes) store(to + col, read(col));
  }
}

// Word (i, j) goes from i + j * fromPitch to i * toPitch + j.
void transpose(void* to, int64_t toPitch, const void* from, int64_t fromPitch, int64_t rows, int64_t cols) {
  constexpr int64_t kMost = 64;
  std::array<int64_t, kMost> across, along;
  for (int64_t i = 0; i < kMost; ++i) {
    across[i] = i * fromPitch;
    along[i] = i;
  }
  for (int64_t row = 0; row < rows; row += kMost) {
    for (int64_t col = 0; col < cols; col += kMost) {
      transposeWords({static_cast<const float*>(from) + row + col * fromPitch, across.data(),
                      std::min(kMost, cols - col), along.data(), std::min(kMost, rows - row),
                      static_cast<float*>(to) + row * toPitch + col, toPitch, 0});
    }
  }
}

// Whether a block of words is a dense list of pairs, triples or quadruples, such as points or pixels, one for each
// column.
bool isInterleaved(const Block& block) {
  return block.rowStride == 1 && block.colStride == block.rows && block.rows >= 2 && block.rows <= 4 &&
         block.cols >= kLanes;
}

// Calls f with the first column of each vector. The last may overlap the one before it.
template <class F>
HWY_INLINE void forVectors(int64_t cols, const F& f) {
  for (int64_t col = 0; col + kLanes < cols; col += kLanes) f(col);
  f(cols - kLanes);
}

template <int kRows>
void loadInterleaved(float* to, const float* from, int64_t cols) {
  forVectors(cols, [=](int64_t col) {
    std::array<V, 4> rows;
    const float* at = from + col * kRows;
    if constexpr (kRows == 2) hn::LoadInterleaved2(kF, at, rows[0], rows[1]);
    else if constexpr (kRows == 3) hn::LoadInterleaved3(kF, at, rows[0], rows[1], rows[2]);
    else hn::LoadInterleaved4(kF, at, rows[0], rows[1], rows[2], rows[3]);
    for (int row = 0; row < kRows; ++row) store(to + row * cols + col, rows[row]);
  });
}

template <int kRows>
void storeInterleaved(float* to, const float* from, int64_t cols) {
  forVectors(cols, [=](int64_t col) {
    const auto row = [=](int i) { return load(from + i * cols + col); };
    float* at = to + col * kRows;
    if constexpr (kRows == 2) hn::StoreInterleaved2(row(0), row(1), kF, at);
    else if constexpr (kRows == 3) hn::StoreInterleaved3(row(0), row(1), row(2), kF, at);
    else hn::StoreInterleaved4(row(0), row(1), row(2), row(3), kF, at);
  });
}

bool isTransposed(const Block& block) {
  return block.rowStride == 1 && block.colStride > 1 && block.rows >= 4 && block.cols >= kLanes;
}

template <class T>
void loadBlock(void* reg, const Block& block) {
  const auto [data, rowStride, colStride, rows, cols] = block;
  if (sizeof(T) == 4 && cols % kLanes == 0 && colStride == 1)
    return copyVectors<1>(reg, cols, data, rowStride, rows, cols);
  if (sizeof(T) == 4 && cols % kLanes == 0 && colStride == 0)
    return copyVectors<0>(reg, cols, data, rowStride, rows, cols);
  if (sizeof(T) == 4 && isInterleaved(block)) {
    constexpr std::array kLoads{loadInterleaved<2>, loadInterleaved<3>, loadInterleaved<4>};
    return kLoads[rows - 2](static_cast<float*>(reg), static_cast<const float*>(data), cols);
  }
  if (sizeof(T) == 4 && isTransposed(block)) return transpose(reg, cols, data, colStride, rows, cols);
  for (int64_t row = 0; row < rows; ++row) {
    const T* __restrict from = static_cast<const T*>(data) + row * rowStride;
    Wide<T>* __restrict to = static_cast<Wide<T>*>(reg) + row * cols;
    if (colStride == 1) {
      if constexpr (std::is_same_v<T, Half>)
        mapLanes(
            to, cols, [](V x) { return x; }, from);
      else forColumns<T>(cols, [=](int64_t col) { to[col] = widen(from[col]); });
    } else if (colStride == 0) {
      forColumns<T>(cols, [to, value = widen(*from)](int64_t col) { to[col] = value; });
    } else {
      for (int64_t col = 0; col < cols; ++col) to[col] = widen(from[col * colStride]);
    }
  }
}

template <class T>
void storeBlock(const Block& block, const void* reg) {
  const auto [data, rowStride, colStride, rows, cols] = block;
  if (sizeof(T) == 4 && cols % kLanes == 0 && colStride == 1)
    return copyVectors<1>(data, rowStride, reg, cols, rows, cols);
  if (sizeof(T) == 4 && isInterleaved(block)) {
    constexpr std::array kStores{storeInterleaved<2>, storeInterleaved<3>, storeInterleaved<4>};
    return kStores[rows - 2](static_cast<float*>(data), static_cast<const float*>(reg), cols);
  }
  if (sizeof(T) == 4 && isTransposed(block)) return transpose(data, colStride, reg, cols, cols, rows);
  for (int64_t row = 0; row < rows; ++row) {
    const Wide<T>* __restrict from = static_cast<const Wide<T>*>(reg) + row * cols;
    T* __restrict to = static_cast<T*>(data) + row * rowStride;
    if (colStride == 1) {
      forColumns<T>(cols, [=](int64_t col) { to[col] = convert<T>(from[col]); });
    } else {
      for (int64_t col = 0; col < cols; ++col) to[col * colStride] = convert<T>(from[col]);
    }
  }
}

template <class T>
void pickBlock(void* reg, const Block& block, const int32_t* index, int64_t extent, int64_t stride,
               const void* outside) {
  const auto [data, rowStride, colStride, rows, cols] = block;
  for (int64_t row = 0, i = 0; row < rows; ++row) {
    const T* from = static_cast<const T*>(data) + row * rowStride;
    // The processor cannot foresee a row that is read in no order.
    if (colStride == 0 && stride == 1 && extent <= 4 * cols) {
      for (int64_t at = 0; at < extent; at += 64 / sizeof(T)) prefetch(from, (rowStride + at) * sizeof(T));
    }
#pragma GCC unroll 4
    for (const int64_t end = i + cols; i < end; ++i, from += colStride) {
      // A negative index becomes too large.
      const int64_t at = static_cast<uint32_t>(__atomic_load_n(index + i, __ATOMIC_RELAXED));
      static_cast<Wide<T>*>(reg)[i] =
          HWY_LIKELY(at < extent) ? widen(from[at * stride]) : static_cast<const Wide<T>*>(outside)[i];
    }
  }
}

template <class From, class To>
void castRegister(void* out, const void* in, const void* /*b*/, const void* /*c*/, int64_t n) {
  for (int64_t i = 0; i < n; ++i) static_cast<Wide<To>*>(out)[i] = widen(convert<To>(static_cast<const From*>(in)[i]));
}

}  // namespace

Transfer transferFor(DType dtype) {
  return visitDType(dtype, [&]<class T>(T) {
    return Transfer{loadBlock<Moved<T>>, storeBlock<Moved<T>>, pickBlock<Moved<T>>, packFor(dtype)};
  });
}

Primitive castFor(DType from, DType to) {
  return visitComputeType(from, [&]<class From>(From) {
    return visitDType(to, []<class To>(To) -> Primitive { return castRegister<From, To>; });
  });
}

}  // namespace scoria::cpu::SCORIA_ISA
