#include "cpu/stencil_frame.h"

namespace scoria::cpu {
namespace {

constexpr int64_t kCachedFloats = 5 << 10;
constexpr int64_t kFloatsInLine = 16;

// Positions whose strides are steps along the axes of an image, as offsets in it.
Layout within(const Layout& image, Layout positions) {
  for (int i = 0; i < image.rank(); ++i) positions.strides[i] *= image.strides[i];
  return positions;
}

}  // namespace

StencilFrame::StencilFrame(const Machine& machine, const Gemm& gemm, const Layout& walked, const Layout& probed,
                           const Dims& targets, int64_t together)
    : loops(*machine.simd.convolution->stencil),
      x_(gemm.right),
      end_(endOf(x_)),
      sliding_(slidingOf(gemm)),
      length_(walked.shape[0]),
      stride_(walked.strides[0]),
      target_(targets[0]),
      step_(walked.strides.back()),
      narrow_(walked.shape.back() <= 8),
      tapRows_(walked.rank() == 2 && together == 1 && stride_ == 1 && probed.strides[0] == 1 ? probed.shape[0] : 0) {
  const auto extentsFor = [&](int64_t rows) {
    Dims extents = walked.shape.with(0, rows);
    for (int i = 0; i < extents.size(); ++i)
      extents[i] = (extents[i] - 1) * walked.strides[i] + (probed.shape[i] - 1) * probed.strides[i] + 1;
    extents.back() = roundUp(extents.back(), kFloatsInLine);
    return extents;
  };
  // Neighbouring bands share a margin, which should stay the smaller part.
  const Dims least = extentsFor(1);
  const int64_t fitting = kCachedFloats / together / least.without(0).product() - least[0];
  rows_ = std::clamp<int64_t>(std::max(fitting, 2 * least[0]) / stride_, 1, length_);
  rows_ = std::min(roundUp(ceilDiv(length_, bands()), walked.rank() == 1 ? kFloatsInLine : 1), length_);
  framed_ = Layout::dense(extentsFor(rows_));
  sets_ = std::max<int64_t>(kCachedFloats / together / imageFloats(), 1);
  floats_ = sets_ * together * imageFloats() + kFrameSlack;

  const Layout taps = within(framed_, probed);
  for (int64_t i = 0; i < together * taps.count(); ++i)
    taps_.push_back(i / taps.count() * imageFloats() + taps.locate(i % taps.count()));
  if (bands() > 1) whole_ = stretchesOf(walked, targets, rows_);
  last_ = stretchesOf(walked, targets, length_ - (bands() - 1) * rows_);
}

std::vector<Stretch> StencilFrame::stretchesOf(const Layout& walked, const Dims& targets, int64_t rows) const {
  const Layout sources = within(framed_, {walked.shape.with(0, rows), walked.strides}), places{sources.shape, targets};
  const int64_t length = sources.shape.back();
  std::vector<Stretch> stretches;
  for (int64_t row = 0; row < sources.count(); row += length) {
    const int64_t source = sources.locate(row), place = places.locate(row);
    for (int64_t i = 0; i < length; i += loops.lanes) {
      stretches.push_back({static_cast<int32_t>(source + i * step_), static_cast<int32_t>(place + i),
                           static_cast<int32_t>(std::min(loops.lanes, length - i))});
    }
  }
  return stretches;
}

// Every image of one band has its zeros in the same places.
void StencilFrame::Room::prepare(int64_t band) {
  const Layout &x = frame_.x_.layout, &framed = frame_.framed_;
  std::fill_n(images, frame_.floats_, 0.0F);
  band_ = band;
  framing_ = {{1, 1, 1}, {}, {}};
  from_ = to_ = 0;
  for (int i = 0, slot = 3 - framed.rank(), axis = 3; i < framed.rank(); ++i, ++slot, ++axis) {
    const int64_t spacing = frame_.sliding_.spacing[i];
    const int64_t low = frame_.sliding_.low[i] - (i == 0 ? band * frame_.rows_ * frame_.stride_ : 0);
    const int64_t begin = ceilDiv(std::max<int64_t>(-low, 0), spacing);
    const int64_t end = std::min(ceilDiv(std::max<int64_t>(framed.shape[i] - low, 0), spacing), x.shape[axis]);
    if (begin >= end) {
      framing_.counts[0] = 0;
      return;
    }
    framing_.counts[slot] = end - begin;
    framing_.fromStrides[slot] = x.strides[axis];
    framing_.toStrides[slot] = spacing * framed.strides[i];
    from_ += begin * x.strides[axis];
    to_ += (begin * spacing + low) * framed.strides[i];
  }
}

void StencilFrame::Room::fill(int64_t band, Pitched<const float> from, int64_t count, int64_t first) {
  if (band != band_) prepare(band);
  if (framing_.counts[0] == 0) return;
  const int64_t floats = frame_.imageFloats();
  frame_.loops.frame(framing_, {from.first + from_, from.pitch}, frame_.end_, {images + first * floats + to_, floats},
                     count);
}

}  // namespace scoria::cpu
