#include "cpu/brain_factor.h"

#include "cpu/side.h"

namespace scoria::cpu {

BrainFactor::BrainFactor(const Simd& simd, const Gemm& gemm, bool left, int64_t batch, int64_t longest,
                         Workspace& space)
    : left_(left),
      factor_(left ? gemm.a : gemm.b),
      operand_(left ? gemm.left : gemm.right),
      picks_(left && gemm.picks ? &gemm.picks : nullptr),
      alongDepth_(factor_.depth.rank() == 1 && factor_.depth.strides[0] == 1),
      data_(dataOf(operand_) + operand_.bytesOf(factor_.batch.locate(batch))),
      lines_(space.take<int64_t>(std::max(longest, kPiece))) {
  if (!operand_.isEncoded()) return;
  decoder_.emplace(simd, operand_.format, space);
  decoded_ = space.take<float>(kPiece * (longest + 2 * blockOf(operand_.format).length));
}

void BrainFactor::pack(const BrainLoops& loops, Range rows, Range depth, uint32_t* out) const {
  if (lengthOf(depth) == 0) return;
  if (decoder_) return packDecoded(*decoder_, loops, rows, depth, out);
  if (picks_ == nullptr) listOffsets(alongDepth_ ? factor_.outer : factor_.depth, alongDepth_ ? rows : depth, lines_);
  for (int64_t i = 0; picks_ != nullptr && i < lengthOf(rows); ++i) lines_[i] = pickedLine(rows.begin + i);
  const BrainPacking packing{.data = data_ + operand_.bytesOf((alongDepth_ ? depth : rows).begin),
                             .dtype = operand_.dtype,
                             .alongDepth = alongDepth_,
                             .lines = lines_,
                             .rows = lengthOf(rows),
                             .depth = lengthOf(depth),
                             .out = out,
                             .group = left_ ? loops.stripRows : loops.panelCols,
                             .pieces = ceilDiv(lengthOf(depth), kPiece)};
  (left_ ? loops.packStrips : loops.packPanels)(packing);
}

// The gradient of a projection's input reads its weight this way.
void BrainFactor::packDecoded(const RowDecoder& decoder, const BrainLoops& loops, Range rows, Range depth,
                              uint32_t* out) const {
  const BlockSize block = blockOf(operand_.format);
  const int64_t first = rows.begin / block.length * block.length, length = roundUp(rows.end, block.length) - first;
  const int64_t stride = factor_.depth.strides[0];
  for (int64_t i = 0; i < kPiece; ++i) lines_[i] = i * length + rows.begin - first;
  for (int64_t k = depth.begin; k < depth.end; k += kPiece) {
    const int64_t count = std::min(kPiece, depth.end - k);
    decoder.decode(decoded_, data_ + block.bytesOf(k * stride + first), block.bytesOf(stride), count, length);
    loops.packPanels({decoded_, DType::F32, false, lines_, lengthOf(rows), count, out, loops.panelCols,
                      ceilDiv(lengthOf(depth), kPiece), (k - depth.begin) / kPiece});
  }
}

// Reads the pick once: another thread may be writing it.
int64_t BrainFactor::pickedLine(int64_t row) const {
  const int64_t pick = __atomic_load_n(dataOf<const int32_t>(*picks_) + row, __ATOMIC_RELAXED);
  return pick >= 0 && pick < operand_.pickExtent ? pick * operand_.pickStride : kNoLine;
}

UpcomingLines BrainFactor::memoryOf(Range rows, Range depth) const {
  const bool scattered = picks_ != nullptr || factor_.outer.rank() > 1 || factor_.depth.rank() > 1;
  if (scattered || lengthOf(rows) <= 0 || lengthOf(depth) <= 0) return {};
  const int64_t rowStride = factor_.outer.strides[0], depthStride = factor_.depth.strides[0];
  const std::byte* at = data_ + operand_.bytesOf(rows.begin * rowStride + depth.begin * depthStride);
  if (alongDepth_) return {at, operand_.bytesOf(lengthOf(depth)), operand_.bytesOf(rowStride), lengthOf(rows)};
  return {at, operand_.bytesOf(lengthOf(rows)), operand_.bytesOf(depthStride), lengthOf(depth)};
}

}  // namespace scoria::cpu
