// The methods for products with few rows or few columns.
#include "cpu/product.h"
#include "cpu/strips.h"

namespace scoria::cpu {

void Product::sumThin(const Side& a, const Task& task, Method method, Workspace& space, std::byte* sums) const {
  const Side b = sideOf(1, task.bBatch);
  if (method == Method::Flipped) return sumFlipped(a, b, task, space, sums);
  if (method != Method::Vector) return sumDots(a, task.rows, b, task.cols, task.depth, space, sums);
  std::byte* flipped = space.take(lengthOf(task.rows) * lengthOf(task.cols) * size);
  sumDots(b, task.cols, a, task.rows, task.depth, space, flipped);
  transpose(flipped, lengthOf(task.rows), task, space, sums);
}

void Product::sumFlipped(const Side& a, const Side& b, const Task& task, Workspace& space, std::byte* sums) const {
  const int64_t rows = lengthOf(task.rows), cols = lengthOf(task.cols);
  // Long blocks read b in long runs, as far as the packed a still fits the cache.
  const int64_t pitch = roundUp(rows, 16);
  const int64_t most =
      std::clamp<int64_t>(machine_.level2Bytes / 2 / (roundUp(rows, multiplier_.panelWidth) * size), 256, 1024);
  const int64_t block = gemm_.steady ? depthBlockOf(task)
                                     : roundUp(ceilDiv(lengthOf(task.depth), ceilDiv(lengthOf(task.depth), most)), 16);
  Strips strips(machine_.simd, multiplier_, b, a, {&task.rows, 1}, block, space);
  if (!gemm_.steady) strips.longestSum = 192;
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
  const int64_t longest = 2048;
#else
  const int64_t longest = std::min<int64_t>(256 * multiplier_.panelWidth, 8192);
#endif
  const int64_t block = gemm_.steady ? lengthOf(depths) : std::min(lengthOf(depths), longest);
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
    const Dots dots{inPlace ? few.at(rows.begin, depth.begin) : copy,
                    inPlace ? few.factor.outer.strides[0] : length,
                    many.at(cols.begin, depth.begin),
                    many.factor.outer.strides[0],
                    many.factor.depth.strides[0],
                    sums,
                    width,
                    height,
                    width,
                    length,
                    depth.begin > depths.begin};
    if (gemm_.steady) machine_.simd.orderedDots(dots, many.dtype, depthBlockOf({.depth = depths}));
    else machine_.simd.dots(dots, many.dtype);
  });
}

}  // namespace scoria::cpu
