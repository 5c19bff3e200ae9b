// A depthwise convolution with a channel in each lane. A few places share each load of weights.
#include "cpu/simd/convolution_parts.h"

namespace scoria::cpu::SCORIA_ISA {
namespace {

constexpr int kPlaces = 4;

// Blocks that would pass the last place or channel repeat it.
template <int kVectors>
HWY_INLINE void convolveBlock(const DepthwiseRun& run, int64_t place, int64_t channel) {
  std::array<int64_t, kPlaces> rows;
  std::array<int64_t, kVectors> cols;
  std::array<V, static_cast<size_t>(kPlaces) * kVectors> sums;
#pragma GCC unroll 4
  for (int i = 0; i < kPlaces; ++i) rows[i] = std::min(place + i, run.places - 1);
#pragma GCC unroll 2
  for (int v = 0; v < kVectors; ++v) cols[v] = std::min(channel + v * kLanes, run.channels - kLanes);
#pragma GCC unroll 8
  for (V& sum : sums) sum = hn::Zero(kF);

  const float* weights = run.weights;
#pragma GCC unroll 1
  for (int64_t tap = 0; tap < run.taps; ++tap, weights += run.channels) {
#pragma GCC unroll 4
    for (int i = 0; i < kPlaces; ++i) {
      const float* pixel = run.pixels[rows[i] * run.taps + tap];
#pragma GCC unroll 2
      for (int v = 0; v < kVectors; ++v)
        sums[i * kVectors + v] = hn::MulAdd(load(weights + cols[v]), load(pixel + cols[v]), sums[i * kVectors + v]);
    }
  }
#pragma GCC unroll 8
  for (int i = 0; i < kPlaces * kVectors; ++i) letOut(run.outlet, rows[i / kVectors], cols[i % kVectors], sums[i]);
}

}  // namespace

void convolveDepthwise(const DepthwiseRun& given) {
  const DepthwiseRun run = given;
  for (int64_t place = 0; place < run.places; place += kPlaces) {
    int64_t channel = 0;
    for (; channel + kLanes < run.channels; channel += 2 * kLanes) convolveBlock<2>(run, place, channel);
    if (channel < run.channels) convolveBlock<1>(run, place, channel);
  }
}

}  // namespace scoria::cpu::SCORIA_ISA
