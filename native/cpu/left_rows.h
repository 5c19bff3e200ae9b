#pragma once

#include "cpu/side.h"

namespace scoria::cpu {

// The distinct F32 rows of a GEMM's left factor, for a pass that rounds each of them once.
class LeftRows {
 public:
  explicit LeftRows(const Gemm& gemm)
      : gemm_(gemm),
        height_(gemm.a.outer.count()),
        depth_(gemm.a.depth.count()),
        wholeTable_(gemm.picks && gemm.left.pickExtent <= height_) {}

  int64_t count() const { return wholeTable_ ? gemm_.left.pickExtent : gemm_.a.batch.count() * height_; }
  int64_t depth() const { return depth_; }
  // Whether they are the rows of the table that the GEMM picks from, and not those that it picks.
  bool areTable() const { return wholeTable_; }

  // Which of them is the factor's row, or count() for a row of zeros.
  int64_t indexOf(int64_t batch, int64_t row) const {
    return wholeTable_ ? picked(row, count()) : batch * height_ + row;
  }

  // Calls f(index, floats) for each, on the pool's threads.
  template <class F>
  void forEach(ThreadPool& pool, const F& f) const {
    const Factor& a = gemm_.a;
    const bool dense = a.depth.rank() == 1 && a.depth.strides[0] == 1;
    pool.forRanges(count(), depth_, [&](int64_t begin, int64_t end, Workspace& space) {
      float* copy = dense && !gemm_.picks ? nullptr : space.take<float>(depth_);
      int64_t* offsets = dense ? nullptr : space.take<int64_t>(depth_);
      if (!dense) listOffsets(a.depth, {0, depth_}, offsets);
      for (int64_t i = begin; i < end; ++i) {
        const float* row = locate(i);
        if (row == nullptr) std::fill_n(copy, depth_, 0.0F);
        else if (!dense) std::transform(offsets, offsets + depth_, copy, [&](int64_t at) { return row[at]; });
        f(i, row != nullptr && dense ? row : copy);
      }
    });
  }

 private:
  // Reads the pick once: another thread may be writing it.
  int64_t picked(int64_t row, int64_t outside) const {
    const int64_t pick = __atomic_load_n(dataOf<const int32_t>(gemm_.picks) + row, __ATOMIC_RELAXED);
    return pick >= 0 && pick < gemm_.left.pickExtent ? pick : outside;
  }

  const float* locate(int64_t index) const {
    const float* data = dataOf<const float>(gemm_.left);
    if (!gemm_.picks) return data + gemm_.a.batch.locate(index / height_) + gemm_.a.outer.locate(index % height_);
    const int64_t row = wholeTable_ ? index : picked(index, -1);
    return row < 0 ? nullptr : data + row * gemm_.left.pickStride;
  }

  const Gemm& gemm_;
  const int64_t height_;
  const int64_t depth_;
  const bool wholeTable_;
};

}  // namespace scoria::cpu
