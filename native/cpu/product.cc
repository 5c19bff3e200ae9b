#include "cpu/product.h"

#include <optional>
#include <utility>

namespace scoria::cpu {
namespace {

// The most depths that are packed at once. A strip of a then takes under half of the first-level cache.
constexpr int64_t kDepthBlock = 576;
// Rows that are packed together, so that a transposed factor is read in whole cache lines.
constexpr int64_t kPackedStrips = 16;
constexpr int64_t kPackedRows = kPackedStrips * kStripRows;

void listOffsets(const Layout& axes, Range range, int64_t* out) {
  const int last = axes.rank() - 1;
  std::array<int64_t, kMaxRank> position{range.begin};
  int64_t base = 0;
  for (int axis = last; axis > 0; --axis) {
    position[axis] = position[0] % axes.shape[axis];
    position[0] /= axes.shape[axis];
  }
  for (int axis = 0; axis < last; ++axis) base += position[axis] * axes.strides[axis];

  const int64_t stride = axes.strides[last];
  for (int64_t left = lengthOf(range); left > 0; position[last] = 0) {
    const int64_t run = std::min(left, axes.shape[last] - position[last]);
    for (int64_t i = 0, offset = base + position[last] * stride; i < run; ++i, offset += stride) *out++ = offset;
    left -= run;
    for (int axis = last - 1; axis >= 0; --axis) {
      base += axes.strides[axis];
      if (++position[axis] < axes.shape[axis]) break;
      base -= std::exchange(position[axis], 0) * axes.strides[axis];
    }
  }
}

// Calls f with each block of the depth, and once even if there is no depth.
template <class F>
void forDepthBlocks(Range depth, int64_t block, const F& f) {
  int64_t k = depth.begin;
  do {
    f(Range{k, std::min(k + block, depth.end)});
    k += block;
  } while (k < depth.end);
}

}  // namespace

// Runs the rows of one factor, a strip at a time, past packed panels of the other.
class Product::Strips {
 public:
  Strips(const Product& product, const Side& moving, const Side& packed, Range cols, int64_t mostDepth,
         Workspace& space)
      : multiplier_(product.multiplier_),
        size_(product.size),
        moving_(moving),
        packed_(packed),
        cols_(cols),
        // The odd line keeps panels from sharing cache sets.
        panelPitch_(mostDepth * multiplier_.panelWidth + kCacheLine / size_),
        across_(space.take<int64_t>(std::max(lengthOf(cols), kPackedRows) + mostDepth)),
        along_(across_ + std::max(lengthOf(cols), kPackedRows)),
        rows_(space.take(kPackedRows * mostDepth * size_)),
        panels_(space.take(ceilDiv(lengthOf(cols), multiplier_.panelWidth) * panelPitch_ * size_)) {}

  // Starts a block of the depth, for those rows.
  void begin(Range rows, Range depth, bool accumulate) {
    all_ = rows;
    depth_ = depth;
    strip_ = {.b = panels_,
              .panelPitch = panelPitch_,
              .cols = lengthOf(cols_),
              .depth = lengthOf(depth),
              .accumulate = accumulate,
              .ahead = ahead_.data()};
    if (strip_.depth == 0) return;
    listOffsets(packed_.factor.outer, cols_, across_);
    listOffsets(packed_.factor.depth, depth, along_);
    packed_.transfer.pack(
        {packed_.data, across_, strip_.cols, along_, strip_.depth, panels_, multiplier_.panelWidth, panelPitch_});
    if (!moving_.isDenseInDepth()) listOffsets(moving_.factor.depth, depth, along_);
  }

  // Strips must come in order. `listMore` may add to the memory that is fetched meanwhile.
  template <class ListMore>
  void multiply(Range rows, void* sums, int64_t rowStride, const ListMore& listMore) {
    strip_.rows = lengthOf(rows);
    strip_.c = sums;
    strip_.cRowStride = rowStride;
    Lookahead* next = ahead_.data();
    if (strip_.depth > 0) *next = moving_.isDenseInDepth() ? readRows(rows) : packRows(rows);
    if (strip_.depth > 0 && next->count > 0) ++next;
    *listMore(next, &ahead_.back()) = {};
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

  // The most depths that are summed in registers. Fewer round less, and cost more trips to the sums.
  int64_t longestSum = kDepthBlock;

 private:
  // These point the strip at its rows, and return the memory of later ones.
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
  const Range cols_;
  const int64_t panelPitch_;
  int64_t* const across_;
  int64_t* const along_;
  std::byte* const rows_;
  std::byte* const panels_;
  Range all_;
  Range depth_;
  Strip strip_{};
  std::array<Lookahead, 8> ahead_;
};

Product::Product(const Machine& machine, const Kernel& kernel, bool pairs)
    : epilogue(machine.simd, kernel, std::get<Gemm>(kernel.family)),
      size(sizeOf(computeType(kernel.operands[0].dtype))),
      machine_(machine),
      kernel_(kernel),
      gemm_(std::get<Gemm>(kernel.family)),
      pairs_(pairs),
      multiplier_(machine.simd.multiplier(pairs ? DType::BF16 : computeType(kernel.operands[0].dtype))) {}

Product::Side Product::sideOf(int index, int64_t batch) const {
  const Operand& operand = kernel_.operands[index];
  const Factor& factor = index == 0 ? gemm_.a : gemm_.b;
  return {factor, operand.dtype, machine_.simd.transfer(operand.dtype),
          dataOf(operand) + (factor.batch.rank() == 1 ? batch * factor.batch.strides[0] : factor.batch.locate(batch)) *
                                sizeOf(operand.dtype)};
}

Method Product::methodFor(const Task& whole) const {
  const int64_t rows = lengthOf(whole.rows), depth = lengthOf(whole.depth);
  if (computeType(kernel_.operands[1].dtype) != DType::F32) return Method::Panels;
  const int64_t cols = lengthOf(whole.cols);
  if (!pairs_ && cols <= 4 && cols < rows && depth >= 32 * cols && sideOf(0, 0).isDenseInDepth()) return Method::Vector;
  if (!sideOf(1, 0).isDenseInDepth()) return Method::Panels;
  if (!pairs_ && rows <= 8 && depth >= 16 * rows) return Method::Dots;
  return rows <= 192 && 3 * rows <= std::min(depth, cols) ? Method::Flipped : Method::Panels;
}

int64_t Product::depthBlockOf(const Task& task) const {
  // With one strip, packing is most of the work, and it goes fastest along whole rows of b.
  const bool streams =
      kernel_.sweep.shape[1] <= kStripRows && gemm_.b.outer.strides.back() == 1 && kernel_.sweep.shape[2] >= 256;
  const int64_t depth = std::max<int64_t>(lengthOf(task.depth), 1);
  const int64_t most = streams ? 64 : kDepthBlock;
  return depth <= most ? depth : roundUp(ceilDiv(depth, ceilDiv(depth, most)), 16);
}

int64_t Product::blockCols(const Task& whole) const {
  const Method method = methodFor(whole);
  const int64_t depth = method == Method::Panels ? depthBlockOf(whole) : 2 * roundUp(lengthOf(whole.rows), 16);
  const int64_t fitting =
      std::min<int64_t>(machine_.level2Bytes * 3 / 8 / (depth * size), method == Method::Dots ? 4096 : 1024);
  return std::max<int64_t>(fitting / colStep(method), 1) * colStep(method);
}

void Product::run(const Task& task, Method method, Workspace& space, std::byte* unfinished) const {
  if (method == Method::Panels) return runPanels(task, space, unfinished);
  std::byte* sums = unfinished != nullptr ? unfinished : space.take(lengthOf(task.rows) * lengthOf(task.cols) * size);
  if (method == Method::Flipped) {
    sumFlipped(task, space, sums);
  } else if (method == Method::Dots) {
    sumDots(sideOf(0, task.batch), task.rows, sideOf(1, task.bBatch), task.cols, task.depth, space, sums);
  } else {
    auto* flipped = space.take<float>(lengthOf(task.rows) * lengthOf(task.cols));
    sumDots(sideOf(1, task.bBatch), task.cols, sideOf(0, task.batch), task.rows, task.depth, space, flipped);
    transpose(flipped, lengthOf(task.rows), task, space, sums);
  }
  if (unfinished == nullptr) Epilogue::Finisher(epilogue, space).finish(task, sums);
}

void Product::runPanels(const Task& task, Workspace& space, std::byte* unfinished) const {
  const int64_t block = depthBlockOf(task);
  Strips strips(*this, sideOf(0, task.batch), sideOf(1, task.bBatch), task.cols, block, space);

  std::byte* sums = unfinished;
  int64_t rowStride = lengthOf(task.cols);
  // With one block of depth, a strip's sums are finished at once, and the next strip reuses their memory.
  bool reused = false;
  std::optional<Epilogue::Finisher> finisher;
  if (const Operand* direct = epilogue.directTarget(); direct != nullptr && sums == nullptr) {
    rowStride = direct->layout.strides[1];
    sums = dataOf(*direct) +
           (task.batch * direct->layout.strides[0] + task.rows.begin * rowStride + task.cols.begin) * size;
  } else if (sums == nullptr) {
    reused = lengthOf(task.depth) <= block;
    sums = space.take((reused ? kStripRows : lengthOf(task.rows)) * rowStride * size);
    finisher.emplace(epilogue, space);
  }

  forDepthBlocks(task.depth, block, [&](Range depth) {
    const bool finishes = finisher && depth.end == task.depth.end;
    strips.begin(task.rows, depth, depth.begin > task.depth.begin);
    for (int64_t row = task.rows.begin; row < task.rows.end; row += kStripRows) {
      const Patch strip{task.batch, {row, std::min(row + kStripRows, task.rows.end)}, task.cols};
      std::byte* to = sums + (reused ? 0 : row - task.rows.begin) * rowStride * size;
      strips.multiply(strip.rows, to, rowStride, [&](Lookahead* next, const Lookahead* last) {
        if (!reused && strip.rows.end < task.rows.end) {
          *next++ = {to + kStripRows * rowStride * size, rowStride * size, kCacheLine,
                     ceilDiv(lengthOf(task.cols) * size, kCacheLine)};
        }
        return finishes ? epilogue.listMemory(strip, next, last) : next;
      });
      if (finishes) finisher->finish(strip, to);
    }
  });
}

void Product::sumFlipped(const Task& task, Workspace& space, std::byte* sums) const {
  const int64_t rows = lengthOf(task.rows), cols = lengthOf(task.cols);
  // Long blocks read b in long runs, as far as the packed a still fits the cache.
  const int64_t pitch = roundUp(rows, 16);
  const int64_t most =
      std::clamp<int64_t>(machine_.level2Bytes / 2 / (roundUp(rows, multiplier_.panelWidth) * size), 256, 1024);
  const int64_t block = roundUp(ceilDiv(lengthOf(task.depth), ceilDiv(lengthOf(task.depth), most)), 16);
  Strips strips(*this, sideOf(1, task.bBatch), sideOf(0, task.batch), task.rows, block, space);
  strips.longestSum = 192;
  auto* flipped = space.take<float>(cols * pitch);
  forDepthBlocks(task.depth, block, [&](Range depth) {
    strips.begin(task.cols, depth, depth.begin > task.depth.begin);
    for (int64_t col = task.cols.begin; col < task.cols.end; col += kStripRows) {
      strips.multiply({col, std::min(col + kStripRows, task.cols.end)}, flipped + (col - task.cols.begin) * pitch,
                      pitch, [](Lookahead* next, const Lookahead*) { return next; });
    }
  });
  transpose(flipped, pitch, task, space, sums);
}

// Packing into one panel is a transposition.
void Product::transpose(const float* from, int64_t pitch, const Patch& patch, Workspace& space, void* sums) const {
  const int64_t rows = lengthOf(patch.rows), cols = lengthOf(patch.cols);
  auto* offsets = space.take<int64_t>(cols + rows);
  listOffsets({{cols}, {pitch}}, {0, cols}, offsets);
  listOffsets({{rows}, {1}}, {0, rows}, offsets + cols);
  machine_.simd.transfer(DType::F32).pack({from, offsets, cols, offsets + cols, rows, sums, cols, 0});
}

void Product::sumDots(const Side& few, Range rows, const Side& many, Range cols, Range depths, Workspace& space,
                      void* sums) const {
  const int64_t height = lengthOf(rows), width = lengthOf(cols);
  // No lane adds more than 512 products in a row, however narrow the vectors.
  const int64_t block = std::min({lengthOf(depths), 256 * multiplier_.panelWidth, int64_t{8192}});
  const bool inPlace = few.isDenseInDepth() && few.dtype == DType::F32;
  auto* copy = space.take<float>(inPlace ? 0 : height * block);
  auto* offsets = space.take<int64_t>(inPlace ? 0 : height + block);
  forDepthBlocks(depths, block, [&](Range depth) {
    const int64_t length = lengthOf(depth);
    if (!inPlace) {
      listOffsets(few.factor.outer, rows, offsets);
      listOffsets(few.factor.depth, depth, offsets + height);
      few.transfer.pack({few.data, offsets + height, length, offsets, height, copy, length, 0});
    }
    machine_.simd.dots(
        {inPlace ? reinterpret_cast<const float*>(few.at(rows.begin, depth.begin)) : copy,
         inPlace ? few.factor.outer.strides[0] : length, many.at(cols.begin, depth.begin), many.factor.outer.strides[0],
         static_cast<float*>(sums), width, height, width, length, depth.begin > depths.begin},
        many.dtype);
  });
}

}  // namespace scoria::cpu
