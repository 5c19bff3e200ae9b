// Runs a chain of links over a tile, eight vectors at a time.
#include "cpu/simd/math.h"

namespace scoria::cpu::SCORIA_ISA {
namespace {

constexpr int kHeld = 8;

// Where the held vectors lie: along one row, one in each of several rows, or one that may be cut short.
enum class Span : uint8_t { Row, Column, Edge };

template <Span kSpan, int kCount>
class Held {
 public:
  HWY_INLINE Held(int64_t row, int64_t col, int64_t lanes) : row_(row), col_(col), lanes_(lanes) {
    each([&](int i) { held_[i] = hn::Zero(kF); });
  }

  HWY_INLINE void follow(const Link* link) {
    for (;; ++link) {
      switch (link->op) {
        case Link::End: return;
        case Link::Neg: map([](V x) { return hn::Neg(x); }); break;
        case Link::Abs: map([](V x) { return hn::Abs(x); }); break;
        case Link::Sqrt: map([](V x) { return hn::Sqrt(x); }); break;
        case Link::Exp: map([](V x) { return math::exp(x); }); break;
        case Link::Sigmoid: map([](V x) { return math::sigmoid(x); }); break;
        case Link::Tanh: map([](V x) { return math::tanh(x); }); break;
        case Link::Erf: map([](V x) { return math::erf(x); }); break;
        case Link::Load: combine(*link, [](V, V y) { return y; }); break;
        case Link::Store: put(*link); break;
        case Link::Add: combine(*link, [](V x, V y) { return x + y; }); break;
        case Link::Sub: combine(*link, [](V x, V y) { return x - y; }); break;
        case Link::SubFrom: combine(*link, [](V x, V y) { return y - x; }); break;
        case Link::Mul: combine(*link, [](V x, V y) { return x * y; }); break;
        case Link::Div: combine(*link, [](V x, V y) { return x / y; }); break;
        case Link::DivInto: combine(*link, [](V x, V y) { return y / x; }); break;
        case Link::Max: combine(*link, [](V x, V y) { return math::max(x, y); }); break;
        case Link::Min: combine(*link, [](V x, V y) { return math::min(x, y); }); break;
        case Link::AtLeast: combine(*link, [](V x, V y) { return math::atLeast(x, y); }); break;
        case Link::AtMost: combine(*link, [](V x, V y) { return math::atMost(x, y); }); break;
        case Link::HalfPower:
          map([whole = static_cast<int>(*link->at)](V x) { return math::halfPower(x, whole); });
          break;
        default: __builtin_unreachable();
      }
    }
  }

 private:
  template <class F>
  static HWY_INLINE void each(const F& f) {
#pragma GCC unroll 8
    for (int i = 0; i < kCount; ++i) f(i);
  }

  template <class F>
  HWY_INLINE void map(const F& f) {
    each([&](int i) { held_[i] = f(held_[i]); });
  }

  static HWY_INLINE int64_t stepOf(const Link& link) { return kSpan == Span::Row ? kLanes : link.rowStride; }

  // The first vector of a full-sized operand.
  HWY_INLINE float* reach(const Link& link) const {
    float* at = link.at + row_ * link.rowStride + col_;
    if (link.ahead == 0) return at;
    each([&](int i) {
      if (kSpan != Span::Row || i * sizeof(V) % 64 == 0) prefetch(at + i * stepOf(link), link.ahead);
    });
    return at;
  }

  template <class F>
  HWY_INLINE void combine(const Link& link, const F& f) {
    if (link.perRow) {
      const float* at = link.at + row_ * link.rowStride;
      return each([&](int i) { held_[i] = f(held_[i], splat(at[kSpan == Span::Row ? 0 : i * link.rowStride])); });
    }
    const float* at = reach(link);
    const int64_t step = stepOf(link);
    each([&](int i) { held_[i] = f(held_[i], isWhole() ? load(at + i * step) : loadPart(at, lanes_, 1)); });
  }

  HWY_INLINE void put(const Link& link) const {
    float* at = reach(link);
    const int64_t step = stepOf(link);
    if (isWhole()) each([&](int i) { store(at + i * step, held_[i]); });
    else storePart(at, held_[0], lanes_);
  }

  HWY_INLINE bool isWhole() const { return kSpan != Span::Edge || lanes_ == kLanes; }

  const int64_t row_;
  const int64_t col_;
  const int64_t lanes_;
  std::array<V, kCount> held_;
};

template <Span kSpan, int kCount>
[[gnu::flatten]] HWY_NOINLINE void runBlock(const Link* links, Range rows, Range cols) {
  for (int64_t row = rows.begin; row < rows.end; row += kSpan == Span::Column ? kCount : 1) {
    for (int64_t col = cols.begin; col < cols.end; col += kSpan == Span::Row ? kCount * kLanes : kLanes) {
      Held<kSpan, kCount>(row, col, std::min(kLanes, cols.end - col)).follow(links);
    }
  }
}

}  // namespace

void runChain(const Link* links, int64_t rows, int64_t cols) {
  const auto fill = [&](int64_t vectors) { return cols - cols % (vectors * kLanes); };
  const int64_t wide = fill(kHeld), half = fill(kHeld / 2), whole = fill(1), tall = rows - rows % kHeld;
  if (wide > 0) runBlock<Span::Row, kHeld>(links, {0, rows}, {0, wide});
  if (half > wide) runBlock<Span::Row, kHeld / 2>(links, {0, rows}, {wide, half});
  if (half == cols) return;
  runBlock<Span::Column, kHeld>(links, {0, tall}, {half, whole});
  runBlock<Span::Edge, 1>(links, {0, tall}, {whole, cols});
  runBlock<Span::Edge, 1>(links, {tall, rows}, {half, cols});
}

}  // namespace scoria::cpu::SCORIA_ISA
