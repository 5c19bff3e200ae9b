// Philox4x32-10 (Salmon, Moraes, Dror and Shaw, 2011), and the distributions drawn from it.
#include "cpu/simd/math.h"

namespace scoria::cpu::SCORIA_ISA {
namespace {

using Pairs = hn::ScalableTag<uint64_t>;
using WordLanes = hn::ScalableTag<uint32_t>;
using WordPair = hn::Vec<Pairs>;
constexpr int64_t kCounters = kLanes / 2;

// One counter in each 64-bit lane. Only a lane's low half counts, which spares every round its masking.
struct State {
  WordPair x0, x1, x2, x3;

  explicit State(uint64_t first)
      : x0(hn::Set(Pairs(), first) + hn::Iota(Pairs(), 0)), x1(hn::ShiftRight<32>(x0)), x2(hn::Zero(Pairs())), x3(x2) {}

  HWY_INLINE void mix(WordPair key0, WordPair key1) {
    const WordPair a = hn::MulEven(hn::BitCast(WordLanes(), x0), hn::Set(WordLanes(), 0xD2511F53U));
    const WordPair b = hn::MulEven(hn::BitCast(WordLanes(), x2), hn::Set(WordLanes(), 0xCD9E8D57U));
    x0 = hn::Xor(hn::ShiftRight<32>(b), hn::Xor(x1, key0));
    x2 = hn::Xor(hn::ShiftRight<32>(a), hn::Xor(x3, key1));
    x1 = b;
    x3 = a;
  }
};

HWY_INLINE WordPair join(WordPair low, WordPair high) {
  return hn::Or(hn::And(low, hn::Set(Pairs(), 0xffffffffU)), hn::ShiftLeft<32>(high));
}

// The first two or all four words of each counter, in order. Writes whole vectors.
template <int kWords>
void generate(uint64_t* out, uint64_t seed, uint64_t counter, int64_t words) {
  std::array<WordPair, 20> keys;
  for (uint32_t round = 0; round < 10; ++round) {
    keys[2 * round] = hn::Set(Pairs(), static_cast<uint32_t>(seed) + round * 0x9E3779B9U);
    keys[2 * round + 1] = hn::Set(Pairs(), static_cast<uint32_t>(seed >> 32) + round * 0xBB67AE85U);
  }
  // Two states at once hide the multiplier's latency.
  for (int64_t i = 0; i * kWords < words; i += 2 * kCounters) {
    State first(counter + i);
    State second(counter + i + kCounters);
#pragma GCC unroll 10
    for (int round = 0; round < 10; ++round) {
      first.mix(keys[2 * round], keys[2 * round + 1]);
      second.mix(keys[2 * round], keys[2 * round + 1]);
    }
    const auto put = [&](const State& s, int64_t at) {
      if constexpr (kWords == 2) hn::StoreU(join(s.x0, s.x1), Pairs(), out + at);
      else hn::StoreInterleaved2(join(s.x0, s.x1), join(s.x2, s.x3), Pairs(), out + 2 * at);
    };
    put(first, i);
    put(second, i + kCounters);
  }
}

// min(float(word) * 2^-32, 1 - 2^-24). Both halves convert exactly, so the sum rounds once.
HWY_INLINE V unit(V word) {
  const auto bits = hn::BitCast(WordLanes(), word);
  const V high = hn::ConvertTo(kF, hn::BitCast(kI, hn::ShiftRight<16>(bits)));
  const V low = hn::ConvertTo(kF, hn::BitCast(kI, hn::And(bits, hn::Set(WordLanes(), 0xffffU))));
  return hn::Min(hn::MulAdd(high, splat(0x1p-16F), low * splat(0x1p-32F)), splat(1 - 0x1p-24F));
}

void boxMuller(const Philox& philox, float* words, int64_t n) {
  for (int64_t i = 0; i < n; i += 2 * kLanes) {
    V first, second;
    hn::LoadInterleaved2(kF, words + i, first, second);
    const V radius = hn::Sqrt(math::log(unit(first) + splat(1e-10F)) * splat(-2)) * splat(philox.scale);
    const V quarters = unit(second) * splat(4);
    const V rounded = quarters + splat(math::kRounder);
    const V angle = (quarters - (rounded - splat(math::kRounder))) * splat(1.57079637F);
    const V cosine = math::sinInQuadrant(angle, math::bitsOf(rounded) + splatInt(1));
    const V sine = math::sinInQuadrant(angle, math::bitsOf(rounded));
    hn::StoreInterleaved2(hn::MulAdd(radius, cosine, splat(philox.shift)),
                          hn::MulAdd(radius, sine, splat(philox.shift)), kF, words + i);
  }
}

}  // namespace

void philox(const Philox& philox, uint64_t seed, uint64_t counter, void* out, int64_t n) {
  std::array<uint64_t, kPhiloxBlock / 2> block;
  auto* words = reinterpret_cast<float*>(block.data());
  if (philox.kind == Philox::Normal) {
    generate<2>(block.data(), seed, counter, n);
    boxMuller(philox, words, n);
    std::memcpy(out, words, n * sizeof(float));
    return;
  }
  generate<4>(block.data(), seed, counter, n);
  const V scale = splat(philox.scale), shift = splat(philox.shift), ceiling = splat(philox.ceiling);
  if (philox.kind == Philox::Uniform) {
    mapLanes(
        static_cast<float*>(out), n, [&](V word) { return hn::Min(unit(word) * scale + shift, ceiling); }, words);
    return;
  }
  mapLanes(
      words, n, [](V word) { return unit(word); }, words);
  const float bar = philox.shift;
  for (int64_t i = 0; i < n; ++i) static_cast<uint8_t*>(out)[i] = static_cast<uint8_t>(words[i] >= bar);
}

}  // namespace scoria::cpu::SCORIA_ISA
