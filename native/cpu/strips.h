#pragma once

#include <numeric>
#include <optional>

#include "cpu/decode.h"
#include "cpu/side.h"

namespace scoria::cpu {

// The most depths that are packed at once. A strip of a then takes under half of the first-level cache.
inline constexpr int64_t kDepthBlock = 576;
// Rows that are packed together, so that a transposed factor is read in whole cache lines.
inline constexpr int64_t kPackedStrips = 16;
inline constexpr int64_t kPackedRows = kPackedStrips * kStripRows;
// The bytes that one step of a lookahead fetches, where they are neighbours.
inline constexpr int64_t kHelping = kStripRows * kCacheLine;

// Calls f with each block of the depth, and once even if there is no depth.
template <class F>
void forDepthBlocks(Range depth, int64_t block, const F& f) {
  int64_t k = depth.begin;
  do {
    f(Range{k, std::min(k + block, depth.end)});
    k += block;
  } while (k < depth.end);
}

// Runs the rows of one factor, a strip at a time, past packed panels of the other.
class Strips {
 public:
  // Each of up to two ranges of columns, all of one length, has panels and sums of its own.
  Strips(const Simd& simd, const Multiplier& multiplier, const Side& moving, const Side& packed,
         std::span<const Range> cols, int64_t mostDepth, Workspace& space)
      : multiplier_(multiplier),
        size_(sizeOf(computeType(moving.dtype))),
        moving_(moving),
        packed_(packed),
        cols_(cols),
        width_(lengthOf(cols[0])),
        // The odd line keeps panels from sharing cache sets.
        panelPitch_(mostDepth * multiplier_.panelWidth + kCacheLine / size_),
        rangeBytes_(ceilDiv(width_, multiplier_.panelWidth) * panelPitch_ * size_),
        across_(space.take<int64_t>(std::max(width_, kPackedRows) + mostDepth)),
        along_(across_ + std::max(width_, kPackedRows)),
        rows_(space.take(kPackedRows * mostDepth * size_)),
        panels_(space.take(std::ssize(cols) * rangeBytes_)) {
    if (packed.format == Format::Dense) return;
    decoder_.emplace(simd, packed.format, space);
    const int64_t margin = 2 * blockOf(packed.format).length;
    decoded_ =
        space.take<float>(packed.isDenseInDepth() ? width_ * (mostDepth + margin) : (width_ + margin) * mostDepth);
  }

  // Starts a block of the depth, for those rows.
  void begin(Range rows, Range depth, bool accumulate) {
    all_ = rows;
    depth_ = depth;
    strip_ = {.panelPitch = panelPitch_, .cols = width_, .depth = lengthOf(depth), .accumulate = accumulate};
    if (strip_.depth == 0) return;
    listOffsets(packed_.factor.depth, depth, along_);
    std::byte* panels = panels_;
    for (const Range cols : cols_) {
      if (decoder_) decode(cols, depth);
      else listOffsets(packed_.factor.outer, cols, across_);
      packed_.transfer.pack({decoder_ ? static_cast<const void*>(decoded_) : packed_.data, across_, width_, along_,
                             strip_.depth, panels, multiplier_.panelWidth, panelPitch_});
      panels += rangeBytes_;
    }
    if (!moving_.isDenseInDepth()) listOffsets(moving_.factor.depth, depth, along_);
  }

  // Strips must come in order. `listMore` may add to the memory that is fetched meanwhile.
  template <class ListMore>
  void multiply(Range rows, std::byte* sums, int64_t rowStride, int64_t sumBytes, const ListMore& listMore) {
    strip_.rows = lengthOf(rows);
    strip_.cRowStride = rowStride;
    Lookahead* next = ahead_.data();
    if (strip_.depth > 0 && moving_.picking != nullptr) {
      next = pickRows(rows, next);
    } else if (strip_.depth > 0) {
      *next = moving_.isDenseInDepth() ? readRows(rows) : packRows(rows);
      if (next->count > 0) ++next;
    }
    *listMore(next, &ahead_.back()) = {};
    strip_.ahead = ahead_.data();
    for (int64_t range = 0; range < std::ssize(cols_); ++range) {
      while (strip_.ahead->count == 0 && strip_.ahead->at != nullptr) ++strip_.ahead;
      strip_.b = panels_ + range * rangeBytes_;
      strip_.c = sums + range * sumBytes;
      sumInParts();
    }
  }

  // The most depths that are summed in registers. Fewer round less, and cost more trips to the sums.
  int64_t longestSum = kDepthBlock;

 private:
  // Decodes the blocks that cover those weights, and lists the weights' offsets among them.
  void decode(Range cols, Range depth) {
    const bool byCols = packed_.isDenseInDepth();
    const Range lines = byCols ? cols : depth, wanted = byCols ? depth : cols;
    const BlockSize block = blockOf(packed_.format);
    const int64_t stride = (byCols ? packed_.factor.outer : packed_.factor.depth).strides[0];
    const int64_t first = wanted.begin / block.length * block.length,
                  length = roundUp(wanted.end, block.length) - first;
    decoder_->decode(decoded_, packed_.data + block.bytesOf(lines.begin * stride + first), block.bytesOf(stride),
                     lengthOf(lines), length);
    listOffsets({{lengthOf(lines)}, {length}}, {0, lengthOf(lines)}, byCols ? across_ : along_);
    std::iota(byCols ? along_ : across_, (byCols ? along_ : across_) + lengthOf(wanted), wanted.begin - first);
  }

  void sumInParts() const {
    Strip part = strip_;
    for (int64_t left = strip_.depth; left > longestSum; left -= longestSum, part.depth = left) {
      part.depth = longestSum;
      multiplier_.multiply(part);
      part.a = static_cast<const std::byte*>(part.a) + longestSum * part.aDepthStride * size_;
      part.b = static_cast<const std::byte*>(part.b) + longestSum * multiplier_.panelWidth * size_;
      part.accumulate = true;
    }
    multiplier_.multiply(part);
  }

  // These point the strip at its rows, and give the memory of later ones.
  Lookahead* pickRows(Range rows, Lookahead* next) {
    moving_.gather(rows_, rows, depth_);
    strip_.a = rows_;
    strip_.aRowStride = strip_.depth;
    strip_.aDepthStride = 1;
    for (int64_t row = rows.end; row < std::min(rows.end + kStripRows, all_.end); ++row) {
      if (const std::byte* at = moving_.pickedAt(row, depth_.begin))
        *next++ = {at, kCacheLine, kHelping, ceilDiv(strip_.depth * sizeOf(moving_.dtype), kHelping)};
    }
    return next;
  }

  Lookahead readRows(Range rows) {
    const int64_t stride = moving_.factor.outer.strides[0];
    const int64_t element = sizeOf(moving_.dtype);
    const std::byte* first = moving_.at(rows.begin, depth_.begin);
    const bool inPlace = element == size_;
    if (!inPlace) moving_.transfer.load(rows_, {const_cast<std::byte*>(first), stride, 1, strip_.rows, strip_.depth});
    strip_.a = inPlace ? first : rows_;
    strip_.aRowStride = inPlace ? stride : strip_.depth;
    strip_.aDepthStride = 1;
    if (rows.end == all_.end) return {};
    return {moving_.at(rows.end, depth_.begin), stride * element, kCacheLine,
            ceilDiv(strip_.depth * element, kCacheLine)};
  }

  Lookahead packRows(Range rows) {
    const int64_t place = (rows.begin - all_.begin) % kPackedRows;
    const int64_t blockEnd = std::min(rows.begin - place + kPackedRows, all_.end);
    if (place == 0) {
      listOffsets(moving_.factor.outer, {rows.begin, blockEnd}, across_);
      moving_.transfer.pack({moving_.data, across_, blockEnd - rows.begin, along_, strip_.depth, rows_, kStripRows,
                             strip_.depth * kStripRows});
    }
    strip_.a = rows_ + place * strip_.depth * size_;
    strip_.aRowStride = 1;
    strip_.aDepthStride = kStripRows;
    const Factor& factor = moving_.factor;
    if (blockEnd == all_.end || factor.outer.rank() > 1 || factor.outer.strides[0] != 1 || factor.depth.rank() > 1)
      return {};
    // Each strip fetches its share of the depths of the next block.
    const int64_t share = ceilDiv(strip_.depth, kPackedStrips);
    const int64_t first = std::min(place / kStripRows * share, strip_.depth - 1);
    return {moving_.at(blockEnd, depth_.begin + first), kCacheLine, factor.depth.strides[0] * sizeOf(moving_.dtype),
            std::min(share, strip_.depth - first)};
  }

  const Multiplier& multiplier_;
  const int64_t size_;
  const Side moving_;
  const Side packed_;
  const std::span<const Range> cols_;
  const int64_t width_;
  const int64_t panelPitch_;
  const int64_t rangeBytes_;
  int64_t* const across_;
  int64_t* const along_;
  std::byte* const rows_;
  std::byte* const panels_;
  std::optional<RowDecoder> decoder_;
  float* decoded_ = nullptr;
  Range all_;
  Range depth_;
  Strip strip_{};
  std::array<Lookahead, 14> ahead_;
};

}  // namespace scoria::cpu
