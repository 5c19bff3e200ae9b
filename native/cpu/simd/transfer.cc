// Moves elements between memory and registers, and between types.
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
#pragma GCC ivdep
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

void loadTransposed(void* reg, const Block& block) {
  constexpr int64_t kMost = 64;
  std::array<int64_t, kMost> across, along;
  for (int64_t i = 0; i < kMost; ++i) {
    across[i] = i * block.colStride;
    along[i] = i;
  }
  for (int64_t row = 0; row < block.rows; row += kMost) {
    for (int64_t col = 0; col < block.cols; col += kMost) {
      transposeWords({static_cast<const float*>(block.data) + row + col * block.colStride, across.data(),
                      std::min(kMost, block.cols - col), along.data(), std::min(kMost, block.rows - row),
                      static_cast<float*>(reg) + row * block.cols + col, block.cols, 0});
    }
  }
}

template <class T>
void loadBlock(void* reg, const Block& block) {
  const auto [data, rowStride, colStride, rows, cols] = block;
  if (sizeof(T) == 4 && cols % kLanes == 0 && colStride == 1)
    return copyVectors<1>(reg, cols, data, rowStride, rows, cols);
  if (sizeof(T) == 4 && cols % kLanes == 0 && colStride == 0)
    return copyVectors<0>(reg, cols, data, rowStride, rows, cols);
  if (sizeof(T) == 4 && rowStride == 1 && colStride > 1 && rows >= 4 && cols >= kLanes)
    return loadTransposed(reg, block);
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
  for (int64_t row = 0, i = 0; row < block.rows; ++row) {
    const T* from = static_cast<const T*>(block.data) + row * block.rowStride;
    for (int64_t col = 0; col < block.cols; ++col, ++i) {
      const int64_t at = __atomic_load_n(index + i, __ATOMIC_RELAXED);
      static_cast<Wide<T>*>(reg)[i] = at >= 0 && at < extent ? widen(from[col * block.colStride + at * stride])
                                                             : static_cast<const Wide<T>*>(outside)[i];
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
