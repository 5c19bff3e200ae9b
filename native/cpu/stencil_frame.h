// How a stencil's images are cut into bands along their first spatial axis, and framed with zeros.
#pragma once

#include "cpu/kernels.h"
#include "cpu/simd/convolution.h"
#include "kernel/stencil.h"

namespace scoria::cpu {

class StencilFrame {
 public:
  // The lanes take the `walked` positions, and each of the `probed` ones is a tap. The strides of both are steps in the
  // framed image. `targets` says where the walked ones lie outside, and `together` images are needed at once.
  StencilFrame(const Machine& machine, const Gemm& gemm, const Layout& walked, const Layout& probed,
               const Dims& targets, int64_t together);

  int64_t bands() const { return ceilDiv(length_, rows_); }
  // Where a band starts and ends, by the targets' strides.
  Range placesOf(int64_t band) const {
    return {band * rows_ * target_, std::min((band + 1) * rows_, length_) * target_};
  }
  Stencil stencilOf(int64_t band) const {
    const int64_t rows = std::min(rows_, length_ - band * rows_);
    return {step_, narrow_, taps_, band + 1 < bands() ? whole_ : last_, tapRows_, rows, framed_.strides[0]};
  }
  int64_t imageFloats() const { return framed_.count(); }
  // How many sets of images that are needed at once fit the cache.
  int64_t sets() const { return sets_; }

  // One thread's framed images.
  class Room {
   public:
    Room(const StencilFrame& frame, Workspace& space) : images(space.take<float>(frame.floats_)), frame_(frame) {}
    // Frames a band of so many of x's images, into the places from `first` on.
    void fill(int64_t band, Pitched<const float> from, int64_t count, int64_t first = 0);

    float* const images;

   private:
    void prepare(int64_t band);

    const StencilFrame& frame_;
    int64_t band_ = -1;
    Framing framing_{};
    int64_t from_ = 0;
    int64_t to_ = 0;
  };

  const StencilLoops& loops;

 private:
  std::vector<Stretch> stretchesOf(const Layout& walked, const Dims& targets, int64_t rows) const;

  const Operand& x_;
  const float* const end_;
  const Sliding sliding_;
  const int64_t length_;  // of the first walked axis
  const int64_t stride_;  // and its two strides
  const int64_t target_;
  const int64_t step_;
  const bool narrow_;
  const int64_t tapRows_;
  int64_t rows_;  // of a band
  int64_t sets_;
  int64_t floats_;
  Layout framed_;
  std::vector<int64_t> taps_;
  std::vector<Stretch> whole_;
  std::vector<Stretch> last_;
};

// The end of what may be read.
inline const float* endOf(const Operand& operand) {
  return dataOf<float>(operand) + (operand.layout.span().end - operand.layout.offset);
}

}  // namespace scoria::cpu
