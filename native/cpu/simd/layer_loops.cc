#include "cpu/simd/layer_loops.h"

#include "cpu/simd/attention_parts.h"
#include "cpu/simd/attention_weight.h"
#include "cpu/simd/fold_columns.h"

namespace scoria::cpu::SCORIA_ISA {
namespace {

template <bool kGelu, size_t... kAddends>
void endRows(const LayerEnd& end) {
  const auto finish = [](V x, auto... addends) {
    ((x = x + addends), ...);
    if constexpr (kGelu) x = x * splat(0.5F) * (splat(1) + math::erf(x * splat(std::numbers::sqrt2_v<float> / 2)));
    return x;
  };
  const auto rowOf = [](const Block& block, int64_t row) {
    return static_cast<float*>(block.data) + row * block.rowStride;
  };
  const int64_t rows = end.result.rows, cols = end.result.cols;
  for (int64_t row = 0; row < rows; ++row)
    mapLanes(rowOf(end.result, row), cols, finish, end.sums + row * cols, rowOf(end.addends[kAddends], row)...);
}

template <bool kGelu>
constexpr std::array kEndRows{endRows<kGelu>, endRows<kGelu, 0>, endRows<kGelu, 0, 1>};

void endLayer(const LayerEnd& end) { (end.gelu ? kEndRows<true> : kEndRows<false>)[end.addendCount](end); }

// A short text's queries lie in the lanes, so its softmax has no step across them, and its keys need no padding.
// Scores and weights are [key][query], in rows of kPanel.
static_assert(kPanel <= kShortTextQueries);

const float* floatsOf(const HeadRows& rows) { return reinterpret_cast<const float*>(rows.data); }

// Turns a vector of queries' scores into weights, and returns the inverses of their totals.
HWY_INLINE V weigh(float* scores, int64_t keys, float scale) {
  float* const end = scores + keys * kPanel;
  V top = splat(kNoPeak), other = hn::Max(load(end - kPanel), top);
  for (const float* at = scores; at + kPanel < end; at += 2 * kPanel) {
    top = hn::Max(load(at), top);
    other = hn::Max(load(at + kPanel), other);
  }
  top = hn::Max(top, other);
  V total = hn::Zero(kF);
#pragma GCC unroll 2
  for (float* at = scores; at < end; at += kPanel) {
    const V weight = weightOf((load(at) - top) * splat(scale));
    store(at, weight);
    total = total + weight;
  }
  return splat(1) / hn::IfThenElse(total == hn::Zero(kF), splat(1), total);
}

// Two vectors of the results of up to kRows queries.
struct Mixing {
  const float* weights;
  const float* inverses;
  const float* values;
  float* results;
  int64_t rows;
};

template <int kRows>
HWY_NOINLINE void mix(const ShortText& text, const Mixing& m) {
  std::array<V, 2 * kRows> sums;
#pragma GCC unroll 24
  for (V& sum : sums) sum = hn::Zero(kF);
  const float *weights = m.weights, *value = m.values;
  for (int64_t left = text.values.count, stride = text.values.stride; left > 0;
       --left, weights += kPanel, value += stride) {
    const V low = load(value), high = load(value + kLanes);
#pragma GCC unroll 12
    for (int row = 0; row < kRows; ++row) {
      const V weight = splat(weights[row]);
      sums[2 * row] = hn::MulAdd(weight, low, sums[2 * row]);
      sums[2 * row + 1] = hn::MulAdd(weight, high, sums[2 * row + 1]);
    }
  }
  float* result = m.results;
  const int64_t rows = m.rows, stride = text.result.stride;
#pragma GCC unroll 12
  for (int row = 0; row < kRows; ++row, result += stride) {
    if (row == rows) break;
    store(result, sums[2 * row] * splat(m.inverses[row]));
    store(result + kLanes, sums[2 * row + 1] * splat(m.inverses[row]));
  }
}

// No tile reaches past the vector that holds its last query.
constexpr int kMixStep = kTileVectors;
constexpr std::array kMixes{mix<kMixStep>, mix<2 * kMixStep>, mix<3 * kMixStep>};
static_assert(kLanes % kMixStep == 0);

HeadRows nextHead(HeadRows rows) {
  rows.data += rows.width * sizeof(float);
  return rows;
}

void attend(const ShortText& text) {
  const int64_t length = text.keys.count, width = text.keys.width;
  float *panel = text.room, *scores = panel + width * kPanel;
  for (int64_t first = 0; first < length; first += kPanel) {
    const Range some{first, std::min(first + kPanel, length)};
    const int64_t count = some.end - first, vectors = ceilDiv(count, kLanes);
    packPanel(panel, text.queries, wholeVectors(some), nextHead(text.queries).from(first));
    for (int64_t key = 0; key < length; key += kStripRows) {
      const int64_t rows = std::min(kStripRows, length - key);
      if (first == 0) {
        for (const HeadRows& each : {text.keys, text.values, text.result})
          fetchRows(nextHead(each).within({key, key + rows}));
      }
      multiplyTile({floatsOf(text.keys.from(key)),
                    text.keys.stride,
                    panel,
                    kPanel,
                    width,
                    scores + key * kPanel,
                    kPanel,
                    false,
                    {}},
                   DType::F32, rows, vectors);
    }
    std::array<float, kPanel> inverses;
    for (int64_t v = 0; v < vectors; ++v) store(&inverses[v * kLanes], weigh(scores + v * kLanes, length, text.scale));
    for (int64_t query = 0; query < count; query += 3 * kMixStep) {
      const int64_t rows = std::min<int64_t>(3 * kMixStep, count - query);
      auto* results = const_cast<float*>(floatsOf(text.result.from(first + query)));
      for (int64_t col = 0; col < text.values.width; col += 2 * kLanes)
        kMixes[(rows - 1) / kMixStep](
            text, {scores + query, &inverses[query], floatsOf(text.values) + col, results + col, rows});
    }
  }
}

}  // namespace

void multiplyBytes(ByteStrip& strip);
ByteScale roundToBytes(uint8_t* codes, const float* x, int64_t n);

extern const LayerLoops kLayerLoops{foldColumns, endLayer, attend, multiplyBytes, roundToBytes};

}  // namespace scoria::cpu::SCORIA_ISA
