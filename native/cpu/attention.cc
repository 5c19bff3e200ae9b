// One head at a time, a few queries at a time: only their rows of the score matrix ever exist.
#include <cmath>

#include "cpu/kernels.h"

namespace scoria::cpu {
namespace {

// Rows are padded to whole vectors of any instruction set, so that softmax has no tail.
constexpr int64_t kRowPadding = 16;
// Queries per block in the backward pass: the depth over which the keys' gradients are summed in registers.
constexpr int64_t kQueryBlock = 8 * kStripRows;

// Rows of floats whose columns are adjacent, or the transpose of such rows.
struct Rows {
  float* data;
  int64_t rowStride;
  int64_t colStride = 1;

  float* row(int64_t i) const { return data + i * rowStride; }
  Rows from(int64_t i) const { return {row(i), rowStride, colStride}; }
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

// The right-hand side of a product, packed for the GEMM's inner loop.
class Panels {
 public:
  Panels(const Simd& simd, Workspace& space, int64_t cols, int64_t mostDepth)
      : multiplier_(simd.multiplier(DType::F32)),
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

  void multiply(const Rows& out, const Rows& left, int64_t rows, int64_t cols, int64_t depth,
                bool accumulate = false) const {
    for (int64_t i = 0; i < rows; i += kStripRows) {
      multiplier_.multiply({left.row(i), left.rowStride, left.colStride, data_, pitch_, out.row(i), out.rowStride,
                            std::min(kStripRows, rows - i), cols, depth, accumulate});
    }
  }

 private:
  Multiplier multiplier_;
  Transfer transfer_;
  int64_t cols_;
  int64_t pitch_;
  int64_t* offsets_;
  float* data_;
};

class Heads {
 public:
  Heads(const Simd& simd, const Attention& attention)
      : simd_(simd),
        attention_(attention),
        queries_(attention_.queries.layout.shape[1]),
        keys_(attention_.keys.layout.shape[1]),
        width_(attention_.queries.layout.shape[3]),
        valueWidth_(attention_.values.layout.shape[3]),
        group_(attention_.queries.layout.shape[2] / attention_.keys.layout.shape[2]),
        pitch_(roundUp(keys_, kRowPadding) + kRowPadding) {}

  void forward(int64_t batch, int64_t keyHead, Range queries, Workspace& space) const {
    const int64_t used = keysUsed(batch, keyHead, queries);
    Panels keys(simd_, space, used, width_);
    Panels values(simd_, space, valueWidth_, used);
    fetch(headOf(attention_.keys, batch, keyHead), {0, used}, width_);
    keys.pack(headOf(attention_.keys, batch, keyHead).transposed(), width_);
    values.pack(headOf(attention_.values, batch, keyHead), used);
    const Rows weights{space.take<float>(kStripRows * pitch_), pitch_};
    for (int64_t head = keyHead * group_; head < (keyHead + 1) * group_; ++head) {
      for (int64_t first = queries.begin; first < queries.end; first += kStripRows) {
        const int64_t rows = std::min(kStripRows, queries.end - first);
        const int64_t cols = std::min(visible(first + rows - 1), used);
        const Rows result = headOf(attention_.result, batch, head);
        fetch(headOf(attention_.queries, batch, head), {first + rows, std::min(first + 2 * rows, queries.end)}, width_);
        fetch(result, {first, first + rows}, valueWidth_);
        weigh(weights, keys, batch, head, {first, first + rows}, used);
        values.multiply(result.from(first), weights, rows, valueWidth_, cols);
      }
    }
  }

  void backward(int64_t batch, int64_t keyHead, Workspace& space) const {
    Panels keysAcross(simd_, space, keys_, width_);
    Panels keys(simd_, space, width_, keys_);
    Panels valuesAcross(simd_, space, keys_, valueWidth_);
    Panels queryBlock(simd_, space, width_, kQueryBlock);
    Panels gradientBlock(simd_, space, valueWidth_, kQueryBlock);
    fetch(headOf(attention_.keys, batch, keyHead), {0, keys_}, width_);
    fetch(headOf(attention_.values, batch, keyHead), {0, keys_}, valueWidth_);
    keysAcross.pack(headOf(attention_.keys, batch, keyHead).transposed(), width_);
    keys.pack(headOf(attention_.keys, batch, keyHead), keys_);
    valuesAcross.pack(headOf(attention_.values, batch, keyHead).transposed(), valueWidth_);
    const Rows weights{space.take<float>(kQueryBlock * pitch_), pitch_};
    const Rows scores{space.take<float>(kQueryBlock * pitch_), pitch_};
    const Rows keyGradient = headOf(attention_.keyGradient, batch, keyHead);
    const Rows valueGradient = headOf(attention_.valueGradient, batch, keyHead);

    bool started = false;
    for (int64_t head = keyHead * group_; head < (keyHead + 1) * group_; ++head) {
      // From the last block, which sees every key and so initialises their gradients.
      for (int64_t end = queries_; end > 0; end -= kQueryBlock) {
        const int64_t first = std::max<int64_t>(end - kQueryBlock, 0);
        const int64_t seen = visible(end - 1);
        const Rows gradient = headOf(attention_.upstream, batch, head).from(first);
        for (int64_t i = 0; first + i < end; i += kStripRows) {
          const int64_t rows = std::min(kStripRows, end - first - i);
          const int64_t cols = visible(first + i + rows - 1);
          const int64_t padded = roundUp(cols, kRowPadding);
          // The next strip may be the first of the next block.
          const int64_t next = first + i + rows < end ? first + i + rows : std::max<int64_t>(first - kQueryBlock, 0);
          fetch(headOf(attention_.queries, batch, head), {next, next + kStripRows}, width_);
          fetch(headOf(attention_.upstream, batch, head), {next, next + kStripRows}, valueWidth_);
          fetch(headOf(attention_.queryGradient, batch, head), {first + i, first + i + rows}, width_);
          weigh(weights.from(i), keysAcross, batch, head, {first + i, first + i + rows}, keys_);
          if (!started) {
            const Range share{keys_ * i / (end - first), keys_ * (i + rows) / (end - first)};
            fetch(keyGradient, share, width_);
            fetch(valueGradient, share, valueWidth_);
          }
          valuesAcross.multiply(scores.from(i), gradient.from(i), rows, std::min(padded, keys_), valueWidth_);
          for (int64_t r = i; r < i + rows; ++r) {
            std::fill(scores.row(r) + cols, scores.row(r) + std::max(padded, seen), 0.0F);
            if (seen > padded) std::fill(weights.row(r) + padded, weights.row(r) + seen, 0.0F);
            simd_.rows.softmaxGradient(scores.row(r), weights.row(r), padded, attention_.scale);
          }
          keys.multiply(headOf(attention_.queryGradient, batch, head).from(first + i), scores.from(i), rows, width_,
                        cols);
        }
        queryBlock.pack(headOf(attention_.queries, batch, head).from(first), end - first);
        gradientBlock.pack(gradient, end - first);
        queryBlock.multiply(keyGradient, scores.transposed(), seen, width_, end - first, started);
        gradientBlock.multiply(valueGradient, weights.transposed(), seen, valueWidth_, end - first, started);
        started = true;
      }
    }
  }

 private:
  // How many keys a query may see. The last query lines up with the last key.
  int64_t visible(int64_t query) const {
    return attention_.causal ? std::max<int64_t>(query + 1 + keys_ - queries_, 0) : keys_;
  }

  const uint8_t* maskOf(int64_t batch, int64_t head, int64_t query) const {
    const Dims& strides = attention_.mask.layout.strides;
    return dataOf<const uint8_t>(attention_.mask) + batch * strides[0] + head * strides[1] + query * strides[2];
  }

  // Keys past the last that any of these queries sees, such as padding or the unused part of a cache, cost nothing.
  int64_t keysUsed(int64_t batch, int64_t keyHead, Range queries) const {
    const int64_t most = visible(queries.end - 1);
    if (!attention_.mask) return most;
    const Dims& strides = attention_.mask.layout.strides;
    int64_t used = 0;
    for (int64_t head = 0; head < (strides[1] == 0 ? 1 : group_); ++head) {
      for (int64_t query = queries.end - 1; query >= (strides[2] == 0 ? queries.end - 1 : queries.begin); --query) {
        const uint8_t* mask = maskOf(batch, keyHead * group_ + head, query);
        int64_t end = most;
        while (end > used && mask[(end - 1) * strides[3]] == 0) --end;
        used = end;
      }
    }
    return used;
  }

  // The attention weights of a strip of queries, zero from each one's last visible key up to the padded length.
  void weigh(const Rows& weights, const Panels& keys, int64_t batch, int64_t head, Range queries, int64_t used) const {
    const int64_t rows = lengthOf(queries);
    const int64_t padded = roundUp(std::min(visible(queries.end - 1), used), kRowPadding);
    keys.multiply(weights, headOf(attention_.queries, batch, head).from(queries.begin), rows, std::min(padded, used),
                  width_);
    for (int64_t i = 0; i < rows; ++i) {
      float* row = weights.row(i);
      const int64_t seen = std::min(visible(queries.begin + i), used);
      std::fill(row + seen, row + padded, -INFINITY);
      if (!attention_.mask) continue;
      const uint8_t* mask = maskOf(batch, head, queries.begin + i);
      const int64_t stride = attention_.mask.layout.strides[3];
      if (stride == 1 && std::memchr(mask, 0, seen) == nullptr) continue;
      for (int64_t j = 0; j < seen; ++j) row[j] = mask[j * stride] != 0 ? row[j] : -INFINITY;
    }
    simd_.rows.attend(weights.data, weights.rowStride, rows, padded, attention_.scale);
  }

  const Simd& simd_;
  const Attention& attention_;
  int64_t queries_;
  int64_t keys_;
  int64_t width_;
  int64_t valueWidth_;
  int64_t group_;
  int64_t pitch_;
};

}  // namespace

void run(const Machine& machine, const Kernel& /*kernel*/, const Attention& family) {
  const Heads heads(machine.simd, family);
  const Dims& queries = family.queries.layout.shape;
  const Dims& keys = family.keys.layout.shape;
  // Long sequences are cut so that a few heads still fill many threads.
  const int64_t span = family.isGradient() ? queries[1] : 64 * kStripRows;
  const int64_t spans = ceilDiv(queries[1], span);
  const int64_t cost = std::min<int64_t>((std::min(span, queries[1]) + queries[3]) * keys[1], 1 << 20);
  machine.pool.forRanges(keys[0] * keys[2] * spans, cost, [&](int64_t begin, int64_t end, Workspace& space) {
    for (int64_t i = begin; i < end; ++i, space.rewind()) {
      const int64_t batch = i / spans / keys[2];
      const int64_t keyHead = i / spans % keys[2];
      const int64_t first = i % spans * span;
      if (family.isGradient()) heads.backward(batch, keyHead, space);
      else heads.forward(batch, keyHead, {first, std::min(first + span, queries[1])}, space);
    }
  });
}

}  // namespace scoria::cpu
