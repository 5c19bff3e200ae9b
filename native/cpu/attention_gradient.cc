// One key head at a time, a few queries at a time: only their rows of the score matrix ever exist.
#include <cmath>

#include "cpu/attention_heads.h"

namespace scoria::cpu {
namespace {

// The depth over which the keys' gradients are summed in registers.
constexpr int64_t kQueryBlock = 8 * kStripRows;

// Rows of floats whose columns are adjacent, or the transpose of such rows.
struct Rows {
  float* data;
  int64_t rowStride;
  int64_t colStride = 1;

  float* row(int64_t i) const { return data + i * rowStride; }
  float& at(int64_t i, int64_t j) const { return row(i)[j * colStride]; }
  Rows from(int64_t i, int64_t j = 0) const { return {&at(i, j), rowStride, colStride}; }
  Rows transposed() const { return {data, colStride, rowStride}; }
};

Rows headOf(const Operand& operand, int64_t batch, int64_t head) {
  const Dims& strides = operand.layout.strides;
  return {dataOf<float>(operand) + batch * strides[0] + head * strides[2], strides[1]};
}

// A head's rows lie far apart, where the hardware's prefetcher does not follow.
void fetch(const Rows& rows, Range range, int64_t width) {
  for (int64_t i = range.begin; i < range.end; ++i) {
    for (int64_t j = 0; j < width; j += kCacheLine / 4) __builtin_prefetch(rows.row(i) + j, 0, 2);
  }
}

void fetchKeys(const Heads& heads, int64_t pair, Range keys) {
  fetch(headOf(heads.family.keys, pair / heads.keyHeads, pair % heads.keyHeads), keys, heads.width);
  fetch(headOf(heads.family.values, pair / heads.keyHeads, pair % heads.keyHeads), keys, heads.valueWidth);
}

// The right-hand side of a product, packed for the GEMM's inner loop.
class Panels {
 public:
  Panels(const Simd& simd, Workspace& space, int64_t cols, int64_t mostDepth)
      : loops_(*simd.attention),
        multiplier_(simd.multiplier(DType::F32)),
        transfer_(simd.transfer(DType::F32)),
        cols_(cols),
        pitch_((mostDepth + 1) * multiplier_.panelWidth),
        offsets_(space.take<int64_t>(cols + mostDepth)),
        data_(space.take<float>(ceilDiv(cols, multiplier_.panelWidth) * pitch_)) {}

  // Takes `depth` rows.
  void pack(const Rows& source, int64_t depth) {
    for (int64_t j = 0; j < cols_; ++j) offsets_[j] = j * source.colStride;
    for (int64_t k = 0; k < depth; ++k) offsets_[cols_ + k] = k * source.rowStride;
    transfer_.pack({source.data, offsets_, cols_, offsets_ + cols_, depth, data_, multiplier_.panelWidth, pitch_});
  }

  // A weight of zero does not hide NaN or Inf, so this packs zeros in their place, and addSpecials makes up for that.
  void packFinite(const Rows& source, int64_t depth) {
    pack(source, depth);
    source_ = source;
    specialRows_.clear();
    if (loops_.allFinite(source.data, source.rowStride, depth, cols_)) return;
    for (int64_t k = 0; k < depth; ++k) {
      if (loops_.allFinite(source.row(k), 0, 1, cols_)) continue;
      specialRows_.push_back(k);
      for (int64_t j = 0; j < cols_; ++j) {
        if (!std::isfinite(source.at(k, j))) *placeOf(k, j) = 0;
      }
    }
  }

  // Those rows and columns of `out`, summed over those depths. The columns start at a whole panel.
  void multiply(const Rows& out, const Rows& left, Range rows, Range cols, Range depths,
                bool accumulate = false) const {
    const float* right = placeOf(depths.begin, cols.begin);
    for (int64_t i = rows.begin; i < rows.end; i += kStripRows) {
      multiplier_.multiply({&left.at(i, depths.begin), left.rowStride, left.colStride, right, pitch_,
                            &out.at(i, cols.begin), out.rowStride, std::min(kStripRows, rows.end - i), lengthOf(cols),
                            lengthOf(depths), accumulate});
    }
  }

  // Adds the terms that packFinite left out, wherever sees(row, depth).
  template <class Sees>
  void addSpecials(const Rows& out, const Rows& left, Range rows, const Sees& sees) const {
    for (const int64_t k : specialRows_) {
      for (int64_t i = rows.begin; i < rows.end; ++i) {
        if (!sees(i, k)) continue;
        for (int64_t j = 0; j < cols_; ++j) {
          if (!std::isfinite(source_.at(k, j))) out.at(i, j) += left.at(i, k) * source_.at(k, j);
        }
      }
    }
  }

  int64_t panelWidth() const { return multiplier_.panelWidth; }

 private:
  float* placeOf(int64_t k, int64_t j) const {
    return data_ + (j == 0 ? 0 : j / panelWidth() * pitch_ + j % panelWidth()) + k * panelWidth();
  }

  const AttentionLoops& loops_;
  Multiplier multiplier_;
  Transfer transfer_;
  int64_t cols_;
  int64_t pitch_;
  int64_t* offsets_;
  float* data_;
  Rows source_{};
  std::vector<int64_t> specialRows_;
};

class KeyHead {
 public:
  KeyHead(const Simd& simd, const Heads& heads, int64_t batch, int64_t keyHead, int64_t nextPair, Workspace& space)
      : heads_(heads),
        family_(heads.family),
        batch_(batch),
        nextPair_(nextPair),
        pitch_(roundUp(heads.keys, kRowPadding) + kRowPadding),
        keysAcross_(simd, space, heads.keys, heads.width),
        keys_(simd, space, heads.width, heads.keys),
        valuesAcross_(simd, space, heads.keys, heads.valueWidth),
        queryBlock_(simd, space, heads.width, kQueryBlock),
        upstreamBlock_(simd, space, heads.valueWidth, kQueryBlock),
        weights_{space.take<float>(kQueryBlock * pitch_), pitch_},
        slopes_{space.take<float>(kQueryBlock * pitch_), pitch_},
        spare_(space.take<float>(kStripRows * pitch_)),
        keyGradient_(headOf(family_.keyGradient, batch, keyHead)),
        valueGradient_(headOf(family_.valueGradient, batch, keyHead)) {
    const Rows keys = headOf(family_.keys, batch, keyHead), values = headOf(family_.values, batch, keyHead);
    keysAcross_.pack(keys.transposed(), heads.width);
    keys_.packFinite(keys, heads.keys);
    valuesAcross_.pack(values.transposed(), heads.valueWidth);
  }

  void addBlock(int64_t head, Range queries) {
    const int64_t rows = lengthOf(queries);
    Range seen;
    for (int64_t i = 0; i < rows; ++i) {
      sights_[i] = heads_.sightOf(batch_, head, queries.begin + i, {0, heads_.keys});
      seen = hull(seen, sights_[i].keys);
    }
    // The first block sets the keys' gradients, and later ones add to them.
    if (!started_) seen = {0, heads_.keys};
    for (int64_t i = 0; i < rows; i += kStripRows) {
      const Range strip{i, std::min(i + kStripRows, rows)};
      fetchAhead(head, queries, strip);
      pullStrip(head, queries.begin, strip, seen);
    }
    const auto sees = [&](int64_t key, int64_t row) { return heads_.scoring.sees(sights_[row], key); };
    const auto addTo = [&](const Rows& gradient, int64_t width, const Rows& factors, Panels& block,
                           const Operand& source) {
      block.packFinite(headOf(source, batch_, head).from(queries.begin), rows);
      for (int64_t key = seen.begin; key < seen.end; key += kStripRows) {
        const Range keys{key, std::min(key + kStripRows, seen.end)};
        const Range seers{std::clamp<int64_t>(key - heads_.band.end + 1 - queries.begin, 0, rows),
                          std::clamp<int64_t>(keys.end - heads_.band.begin - queries.begin, 0, rows)};
        block.multiply(gradient, factors.transposed(), keys, {0, width}, seers, started_);
      }
      block.addSpecials(gradient, factors.transposed(), seen, sees);
    };
    addTo(keyGradient_, heads_.width, slopes_, queryBlock_, family_.queries);
    addTo(valueGradient_, heads_.valueWidth, weights_, upstreamBlock_, family_.upstream);
    started_ = true;
  }

 private:
  void fetchAhead(int64_t head, Range queries, Range strip) const {
    // The next strip may be the first of the next block.
    const int64_t first = queries.begin, rows = lengthOf(queries);
    const int64_t next = strip.end < rows ? first + strip.end : std::max<int64_t>(first - kQueryBlock, 0);
    fetch(headOf(family_.queries, batch_, head), {next, next + kStripRows}, heads_.width);
    fetch(headOf(family_.upstream, batch_, head), {next, next + kStripRows}, heads_.valueWidth);
    fetch(headOf(family_.queryGradient, batch_, head).from(first), strip, heads_.width);
    if (nextPair_ >= 0 && (head + 1) % heads_.group == 0) {
      const Range part{heads_.keys * (first + strip.begin) / heads_.queries,
                       heads_.keys * (first + strip.end) / heads_.queries};
      fetchKeys(heads_, nextPair_, part);
    }
    if (started_) return;
    const Range share{heads_.keys * strip.begin / rows, heads_.keys * strip.end / rows};
    fetch(keyGradient_, share, heads_.width);
    fetch(valueGradient_, share, heads_.valueWidth);
  }

  // Sets the strip's weights and slopes wherever its block reads them, and its queries' gradients.
  void pullStrip(int64_t head, int64_t firstQuery, Range strip, Range blockSees) {
    Range seen;
    for (int64_t i = strip.begin; i < strip.end; ++i) seen = hull(seen, sights_[i].keys);
    const Range span{seen.begin / kRowPadding * kRowPadding, roundUp(seen.end, kRowPadding)};
    const Range cols{span.begin - span.begin % keysAcross_.panelWidth(), std::min(span.end, heads_.keys)};
    const auto own = [&](const Operand& operand) { return headOf(operand, batch_, head).from(firstQuery); };
    keysAcross_.multiply(weights_, own(family_.queries), strip, cols, {0, heads_.width});
    valuesAcross_.multiply(slopes_, own(family_.upstream), strip, cols, {0, heads_.valueWidth});
    heads_.loops.pull(
        {weights_.row(strip.begin), slopes_.row(strip.begin), spare_, span, family_.scale, heads_.sinkOf(head)}, pitch_,
        &sights_[strip.begin], lengthOf(strip), heads_.scoring);
    // A strip of keys reads the rows that the band lets see any of them.
    const Range reach = heads_.reachOf({firstQuery + strip.begin - kStripRows, firstQuery + strip.end + kStripRows});
    const Range read = overlap(reach, blockSees);
    for (int64_t i = strip.begin; i < strip.end; ++i) {
      for (float* row : {weights_.row(i), slopes_.row(i)}) {
        if (read.begin < span.begin) std::fill(row + read.begin, row + span.begin, 0.0F);
        if (span.end < read.end) std::fill(row + std::clamp(read.begin, span.end, read.end), row + read.end, 0.0F);
      }
    }
    keys_.multiply(own(family_.queryGradient), slopes_, strip, {0, heads_.width}, seen);
    keys_.addSpecials(own(family_.queryGradient), slopes_, strip,
                      [&](int64_t row, int64_t key) { return heads_.scoring.sees(sights_[row], key); });
  }

  const Heads& heads_;
  const Attention& family_;
  const int64_t batch_;
  const int64_t nextPair_;  // whose keys and values to fetch meanwhile, or negative
  const int64_t pitch_;
  Panels keysAcross_;
  Panels keys_;
  Panels valuesAcross_;
  Panels queryBlock_;
  Panels upstreamBlock_;
  const Rows weights_;
  const Rows slopes_;  // the gradient of the scores
  float* const spare_;
  const Rows keyGradient_;
  const Rows valueGradient_;
  std::array<Sight, kQueryBlock> sights_;
  bool started_ = false;
};

}  // namespace

void pullKeyHeads(const Simd& simd, const Heads& heads, Range pairs, Workspace& space) {
  fetchKeys(heads, pairs.begin, {0, heads.keys});
  for (int64_t pair = pairs.begin; pair < pairs.end; ++pair, space.rewind()) {
    const int64_t keyHead = pair % heads.keyHeads;
    KeyHead work(simd, heads, pair / heads.keyHeads, keyHead, pair + 1 < pairs.end ? pair + 1 : -1, space);
    for (int64_t head = keyHead * heads.group; head < (keyHead + 1) * heads.group; ++head) {
      // From the last block, which sees the most keys.
      for (int64_t last = heads.queries; last > 0; last -= kQueryBlock)
        work.addBlock(head, {std::max<int64_t>(last - kQueryBlock, 0), last});
    }
  }
}

}  // namespace scoria::cpu
