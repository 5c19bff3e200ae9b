// A stencil whose channels come last: see kernel/stencil.h. Padding is a pixel of zeros that taps point at.
#include "cpu/convolution.h"
#include "kernel/stencil.h"

namespace scoria::cpu {
namespace {

static_assert(kFewestLastChannels >= kNarrowestPanel);

// Lists the pixels under each tap of those places. The offsets lead from the first tap's to each one's.
void listPixels(const Gemm& gemm, const Sliding& s, Range places, std::span<const int64_t> offsets, const float* zeros,
                const float** pixels) {
  const Layout &x = gemm.right.layout, &taps = gemm.b.depth;
  const int64_t height = x.shape[3], width = x.shape[4], across = x.strides[4], step = s.strides[1], low = s.low[1];
  const int64_t lastTop = height - 1 - (taps.shape[0] - 1) * taps.strides[0];
  const int64_t lastLeft = width - 1 - (taps.shape[1] - 1) * taps.strides[1];
  for (int64_t line = places.begin / s.places[1], first = line * s.places[1]; first < places.end;
       ++line, first += s.places[1]) {
    const float* data = dataOf<float>(gemm.right);
    const int64_t top = line % s.places[0] * s.strides[0] - s.low[0];
    const int64_t start = line / s.places[0] * x.strides[1] + top * x.strides[3];
    const int64_t end = std::min(places.end - first, s.places[1]);
    for (int64_t place = std::max<int64_t>(places.begin - first, 0); place < end; ++place) {
      const int64_t left = place * step - low, corner = start + left * across;
      if (top >= 0 && top <= lastTop && left >= 0 && left <= lastLeft) {
        for (const int64_t offset : offsets) *pixels++ = data + corner + offset;
        continue;
      }
      const int64_t* offset = offsets.data();
      for (int64_t i = 0, row = top; i < taps.shape[0]; ++i, row += taps.strides[0]) {
        for (int64_t j = 0, col = left; j < taps.shape[1]; ++j, ++offset, col += taps.strides[1])
          *pixels++ = row >= 0 && row < height && col >= 0 && col < width ? data + (corner + *offset) : zeros;
      }
    }
  }
}

}  // namespace

void runDepthwise(const Machine& machine, const Kernel& kernel) {
  constexpr int64_t kSumsInBlock = 2048;
  const Gemm& gemm = std::get<Gemm>(kernel.family);
  const Sliding sliding = slidingOf(gemm);
  const int64_t places = kernel.sweep.shape[1], channels = kernel.sweep.shape[2], taps = gemm.b.depth.count();
  const int64_t block = roundUp(ceilDiv(kSumsInBlock, channels), 4);
  const Dims& strides = gemm.right.layout.strides;
  const Layout window{gemm.b.depth.shape, {sliding.dilation[0] * strides[3], sliding.dilation[1] * strides[4]}};
  std::vector<int64_t> offsets(taps);
  for (int64_t tap = 0; tap < taps; ++tap) offsets[tap] = window.locate(tap);
  const std::optional<Outlet> outlet = outletOf(kernel.sweep);
  std::optional<Epilogue> epilogue;
  if (!outlet) epilogue.emplace(machine.simd, kernel, gemm);
  const int64_t blocks = ceilDiv(places, block);
  machine.pool.forRanges(blocks, 2 * block * channels, [&](int64_t begin, int64_t end, Workspace& space) {
    auto* zeros = space.take<float>(channels);
    std::fill_n(zeros, channels, 0.0F);
    auto* pixels = space.take<const float*>(block * taps);
    const Outlet sums{space.take<float>(block * channels), channels};
    std::optional<Epilogue::Finisher> finisher;
    if (epilogue) finisher.emplace(*epilogue, space);
    for (int64_t first = begin * block; first < end * block; first += block) {
      const Range some{first, std::min(first + block, places)};
      listPixels(gemm, sliding, some, offsets, zeros, pixels);
      machine.simd.convolution->depthwise(
          {pixels, lengthOf(some), taps, channels, dataOf<float>(gemm.left), outlet ? outlet->at(first, 0) : sums});
      if (finisher) finisher->finish({0, some, {0, channels}}, reinterpret_cast<const std::byte*>(sums.result));
    }
  });
}

}  // namespace scoria::cpu
