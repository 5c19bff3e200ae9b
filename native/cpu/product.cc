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
// The bytes that one step of a lookahead fetches, where they are neighbours.
constexpr int64_t kHelping = kStripRows * kCacheLine;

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

const std::byte* Product::Side::pickedAt(int64_t outer, int64_t depth) const {
  const Operand& table = picking->left;
  // Read once: another thread may be writing the picks.
  const int64_t row = __atomic_load_n(dataOf<const int32_t>(picking->picks) + outer, __ATOMIC_RELAXED);
  return row >= 0 && row < table.pickExtent ? data + (row * table.pickStride + depth) * sizeOf(dtype) : nullptr;
}

void Product::Side::gather(std::byte* to, Range rows, Range depth) const {
  const int64_t rowBytes = lengthOf(depth) * sizeOf(computeType(dtype));
  for (int64_t row = rows.begin; row < rows.end; ++row, to += rowBytes) {
    if (const std::byte* from = pickedAt(row, depth.begin))
      transfer.load(to, {const_cast<std::byte*>(from), 0, 1, 1, lengthOf(depth)});
    else std::memset(to, 0, rowBytes);
  }
}

// Runs the rows of one factor, a strip at a time, past packed panels of the other.
class Product::Strips {
 public:
  // Each of up to two ranges of columns, all of one length, has panels and sums of its own.
  Strips(const Product& product, const Side& moving, const Side& packed, std::span<const Range> cols, int64_t mostDepth,
         Workspace& space)
      : multiplier_(product.multiplier_),
        size_(product.size),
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
        panels_(space.take(std::ssize(cols) * rangeBytes_)) {}

  // Starts a block of the depth, for those rows.
  void begin(Range rows, Range depth, bool accumulate) {
    all_ = rows;
    depth_ = depth;
    strip_ = {.panelPitch = panelPitch_, .cols = width_, .depth = lengthOf(depth), .accumulate = accumulate};
    if (strip_.depth == 0) return;
    listOffsets(packed_.factor.depth, depth, along_);
    std::byte* panels = panels_;
    for (const Range cols : cols_) {
      listOffsets(packed_.factor.outer, cols, across_);
      packed_.transfer.pack(
          {packed_.data, across_, width_, along_, strip_.depth, panels, multiplier_.panelWidth, panelPitch_});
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
  Range all_;
  Range depth_;
  Strip strip_{};
  std::array<Lookahead, 14> ahead_;
};

Product::Product(const Machine& machine, const Kernel& kernel, bool pairs)
    : epilogue(machine.simd, kernel, std::get<Gemm>(kernel.family)),
      size(sizeOf(computeType(std::get<Gemm>(kernel.family).left.dtype))),
      halves(std::get<Gemm>(kernel.family).paired ? 2 : 1),
      machine_(machine),
      kernel_(kernel),
      gemm_(std::get<Gemm>(kernel.family)),
      type_(computeType(std::get<Gemm>(kernel.family).left.dtype)),
      pairs_(pairs),
      multiplier_(machine.simd.multiplier(pairs ? DType::BF16 : type_)) {}

Product::Side Product::sideOf(int index, int64_t batch) const {
  const Operand& operand = index == 0 ? gemm_.left : gemm_.right;
  const Factor& factor = index == 0 ? gemm_.a : gemm_.b;
  const int64_t start = factor.batch.rank() == 1 ? batch * factor.batch.strides[0] : factor.batch.locate(batch);
  return {factor, operand.dtype, machine_.simd.transfer(operand.dtype), dataOf(operand) + start * sizeOf(operand.dtype),
          index == 0 && gemm_.picks ? &gemm_ : nullptr};
}

Range Product::colsOf(const Task& task, int64_t half) const {
  const int64_t shift = half * kernel_.sweep.shape[2];
  return {task.cols.begin + shift, task.cols.end + shift};
}

Method Product::methodFor(const Task& whole) const {
  const int64_t rows = lengthOf(whole.rows), depth = lengthOf(whole.depth);
  const int64_t cols = halves * lengthOf(whole.cols);
  if (!pairs_ && cols <= kMostRowsAcross && cols < rows && depth >= 32 * cols) {
    if (const Side a = sideOf(0, 0); a.isDenseInDepth() || (a.isDenseAcross() && rows >= 64)) return Method::Vector;
  }
  if (const Side b = sideOf(1, 0); !b.isDenseInDepth())
    return rows <= kMostRowsAcross && cols >= 64 && depth >= 16 && b.isDenseAcross() ? Method::Across : Method::Panels;
  const bool floats = type_ == DType::F32;
  if (!pairs_ && rows <= (floats ? 8 : 4) && depth >= 16 * rows) return Method::Dots;
  return floats && rows <= 192 && 3 * rows <= std::min(depth, cols) ? Method::Flipped : Method::Panels;
}

int64_t Product::depthBlockOf(const Task& task) const {
  // With one strip, packing is most of the work, and it goes fastest along whole rows of b.
  const bool streams = kernel_.sweep.shape[1] <= kStripRows && gemm_.b.outer.strides.back() == 1 &&
                       halves * kernel_.sweep.shape[2] >= 256;
  const int64_t depth = std::max<int64_t>(lengthOf(task.depth), 1);
  const int64_t most = streams ? 64 : kDepthBlock;
  return depth <= most ? depth : roundUp(ceilDiv(depth, ceilDiv(depth, most)), 16);
}

int64_t Product::blockCols(const Task& whole) const {
  const Method method = methodFor(whole);
  const int64_t depth = method == Method::Panels ? depthBlockOf(whole) : 2 * roundUp(lengthOf(whole.rows), 16);
  const int64_t fitting =
      std::min<int64_t>(machine_.level2Bytes * 3 / 8 / (halves * depth * size), isThin(method) ? 4096 : 1024);
  return std::max<int64_t>(fitting / colStep(method), 1) * colStep(method);
}

void Product::run(const Task& task, Method method, Workspace& space, std::byte* unfinished) const {
  if (method == Method::Panels) return runPanels(task, space, unfinished);
  const int64_t rows = lengthOf(task.rows), bytes = rows * lengthOf(task.cols) * size;
  std::byte* sums = unfinished != nullptr ? unfinished : space.take(halves * bytes);
  Task part = task;
  const auto sumHalves = [&](const Side& a) {
    for (int64_t half = 0; half < halves; ++half) {
      part.cols = colsOf(task, half);
      sumThin(a, part, method, space, sums + half * bytes);
    }
  };
  if (gemm_.picks) {
    std::byte* gathered = space.take(rows * lengthOf(task.depth) * size);
    sideOf(0, 0).gather(gathered, task.rows, task.depth);
    part.rows = {0, rows};
    sumHalves({gemm_.a, type_, machine_.simd.transfer(type_), gathered});
  } else {
    sumHalves(sideOf(0, task.batch));
  }
  if (unfinished == nullptr) Epilogue::Finisher(epilogue, space).finish(task, sums, bytes);
}

void Product::sumThin(const Side& a, const Task& task, Method method, Workspace& space, std::byte* sums) const {
  const Side b = sideOf(1, task.bBatch);
  if (method == Method::Flipped) return sumFlipped(a, b, task, space, sums);
  if (method != Method::Vector) return sumDots(a, task.rows, b, task.cols, task.depth, space, sums);
  std::byte* flipped = space.take(lengthOf(task.rows) * lengthOf(task.cols) * size);
  sumDots(b, task.cols, a, task.rows, task.depth, space, flipped);
  transpose(flipped, lengthOf(task.rows), task, space, sums);
}

// What the task packs first. It is empty if that is scattered.
std::span<const std::byte> Product::memoryOfB(const Task& task, int64_t half) const {
  const Side b = sideOf(1, task.bBatch);
  const Range cols = colsOf(task, half);
  const int64_t depth = std::min(lengthOf(task.depth), depthBlockOf(task));
  if (depth == 0 || b.factor.outer.rank() > 1 || b.factor.depth.rank() > 1) return {};
  const std::byte* first = b.at(cols.begin, task.depth.begin);
  const int64_t bytes = b.at(cols.end - 1, task.depth.begin + depth - 1) - first;
  if (bytes < 0 || bytes > lengthOf(cols) * depth * sizeOf(b.dtype)) return {};
  return {first, static_cast<size_t>(bytes)};
}

void Product::runPanels(const Task& task, Workspace& space, std::byte* unfinished) const {
  const int64_t block = depthBlockOf(task);
  const std::array cols{colsOf(task, 0), colsOf(task, 1)};
  Strips strips(*this, sideOf(0, task.batch), sideOf(1, task.bBatch), std::span(cols).first(halves), block, space);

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
    finisher.emplace(epilogue, space);
  }
  const int64_t halfBytes = (reused ? kStripRows : lengthOf(task.rows)) * rowStride * size;
  if (finisher) sums = space.take(halves * halfBytes);

  // Packing only waits for memory, so each strip fetches its share of what the next task will pack.
  std::array<std::span<const std::byte>, 2> coming;
  for (int64_t half = 0; task.next != nullptr && half < halves; ++half) coming[half] = memoryOfB(*task.next, half);
  const int64_t helpings = ceilDiv(ceilDiv(std::ssize(coming[0]), kHelping), ceilDiv(lengthOf(task.rows), kStripRows));

  forDepthBlocks(task.depth, block, [&](Range depth) {
    const bool finishes = finisher && depth.end == task.depth.end;
    strips.begin(task.rows, depth, depth.begin > task.depth.begin);
    for (int64_t row = task.rows.begin; row < task.rows.end; row += kStripRows) {
      const Patch strip{task.batch, {row, std::min(row + kStripRows, task.rows.end)}, task.cols};
      std::byte* to = sums + (reused ? 0 : row - task.rows.begin) * rowStride * size;
      strips.multiply(strip.rows, to, rowStride, halfBytes, [&](Lookahead* next, const Lookahead* last) {
        if (!reused && strip.rows.end < task.rows.end) {
          *next++ = {to + kStripRows * rowStride * size, rowStride * size, kCacheLine,
                     ceilDiv(lengthOf(task.cols) * size, kCacheLine)};
        }
        if (finishes) next = epilogue.listMemory(strip, next, last);
        for (std::span<const std::byte>& memory : coming) {
          if (memory.empty() || next == last || depth.end < task.depth.end) break;
          *next++ = {memory.data(), kCacheLine, kHelping, helpings};
          memory = memory.subspan(std::min<size_t>(helpings * kHelping, memory.size()));
        }
        return next;
      });
      if (finishes) finisher->finish(strip, to, halfBytes);
    }
  });
}

void Product::sumFlipped(const Side& a, const Side& b, const Task& task, Workspace& space, std::byte* sums) const {
  const int64_t rows = lengthOf(task.rows), cols = lengthOf(task.cols);
  // Long blocks read b in long runs, as far as the packed a still fits the cache.
  const int64_t pitch = roundUp(rows, 16);
  const int64_t most =
      std::clamp<int64_t>(machine_.level2Bytes / 2 / (roundUp(rows, multiplier_.panelWidth) * size), 256, 1024);
  const int64_t block = roundUp(ceilDiv(lengthOf(task.depth), ceilDiv(lengthOf(task.depth), most)), 16);
  Strips strips(*this, b, a, {&task.rows, 1}, block, space);
  strips.longestSum = 192;
  auto* flipped = space.take<float>(cols * pitch);
  forDepthBlocks(task.depth, block, [&](Range depth) {
    strips.begin(task.cols, depth, depth.begin > task.depth.begin);
    for (int64_t col = task.cols.begin; col < task.cols.end; col += kStripRows) {
      strips.multiply({col, std::min(col + kStripRows, task.cols.end)},
                      reinterpret_cast<std::byte*>(flipped + (col - task.cols.begin) * pitch), pitch, 0,
                      [](Lookahead* next, const Lookahead*) { return next; });
    }
  });
  transpose(flipped, pitch, task, space, sums);
}

// Packing into one panel is a transposition.
void Product::transpose(const void* from, int64_t pitch, const Patch& patch, Workspace& space, void* sums) const {
  const int64_t rows = lengthOf(patch.rows), cols = lengthOf(patch.cols);
  auto* offsets = space.take<int64_t>(cols + rows);
  listOffsets({{cols}, {pitch}}, {0, cols}, offsets);
  listOffsets({{rows}, {1}}, {0, rows}, offsets + cols);
  machine_.simd.transfer(type_).pack({from, offsets, cols, offsets + cols, rows, sums, cols, 0});
}

void Product::sumDots(const Side& few, Range rows, const Side& many, Range cols, Range depths, Workspace& space,
                      void* sums) const {
  const int64_t height = lengthOf(rows), width = lengthOf(cols);
  // No lane adds more than 512 products in a row, however narrow the vectors.
#ifdef __aarch64__
  const int64_t block = std::min<int64_t>(lengthOf(depths), 2048);
#else
  const int64_t block = std::min({lengthOf(depths), 256 * multiplier_.panelWidth, int64_t{8192}});
#endif
  const bool inPlace = few.isDenseInDepth() && few.dtype == type_;
  std::byte* copy = space.take(inPlace ? 0 : height * block * size);
  auto* offsets = space.take<int64_t>(inPlace ? 0 : height + block);
  forDepthBlocks(depths, block, [&](Range depth) {
    const int64_t length = lengthOf(depth);
    if (!inPlace) {
      listOffsets(few.factor.outer, rows, offsets);
      listOffsets(few.factor.depth, depth, offsets + height);
      few.transfer.pack({few.data, offsets + height, length, offsets, height, copy, length, 0});
    }
    machine_.simd.dots(
        {inPlace ? few.at(rows.begin, depth.begin) : copy, inPlace ? few.factor.outer.strides[0] : length,
         many.at(cols.begin, depth.begin), many.factor.outer.strides[0], many.factor.depth.strides[0], sums, width,
         height, width, length, depth.begin > depths.begin},
        many.dtype);
  });
}

}  // namespace scoria::cpu
