#include "cpu/rounded_product.h"

#include <utility>

namespace scoria::cpu {
namespace {

// Up to here, unpacking the weights again for each row costs less than storing them.
constexpr int64_t kMostDotRows = 2;
// Up to here, reading weights in place beats tiles, since waiting for memory overlaps with the arithmetic.
constexpr int64_t kMostInPlaceRows = 16;
// No processor follows a panel's short streams unaided, so whole panels are fetched at least this many bytes ahead.
constexpr int64_t kFetchLead = 12 << 10;
constexpr int64_t kMostPanelCols = 16 * kColumnUnit;
// The sums that go through the epilogue together, and the room for them with a whole strip to spare.
constexpr int64_t kFinishedSums = 2048;
constexpr int64_t kHalfSums = kFinishedSums + kMostRoundedRows * kMostPanelCols;

}  // namespace

RoundedProduct::RoundedProduct(const Machine& machine, const Kernel& kernel, const QuantizedKernels& kernels,
                               const LeftRows& left, const std::byte* rounded)
    : gemm_(std::get<Gemm>(kernel.family)),
      kernels_(kernels),
      left_(left),
      rounded_(rounded),
      epilogue_(machine.simd, kernel, gemm_),
      width_(kernel.sweep.shape[2]),
      halves_(gemm_.paired ? 2 : 1),
      pieces_(left.depth() / kPiece),
      panelBytes_(pieces_ * kernels.pieceBytes),
      panelCols_(
          std::clamp(machine.level2Bytes / 4 / (halves_ * panelBytes_) * kernels.lanes / kColumnUnit * kColumnUnit,
                     kColumnUnit, kMostPanelCols)),
      weights_(dataOf(gemm_.right)),
      rowBytes_(gemm_.right.bytesOf(left.depth())),
      stride_(gemm_.right.bytesOf(gemm_.b.outer.strides[0])),
      blocks_(left.depth() / blockOf(gemm_.right.format).length) {}

bool RoundedProduct::takesDots(int64_t rows) const {
  if (kernels_.strips.multiply == nullptr) return true;
  if (kernels_.dots == nullptr) return kernels_.dot != nullptr && rows <= kMostDotRows;
  const bool hasTiles = kernels_.tallStrips.multiply != kernels_.strips.multiply;
  return rows <= (hasTiles ? kernels_.strips.rows : kMostInPlaceRows);
}

int64_t RoundedProduct::blockCols(int64_t rows) const {
  if (!takesDots(rows)) return panelCols_;
  return std::min(kHalfSums / std::min(rows, kMostRoundedRows) / kColumnUnit * kColumnUnit, kFinishedSums);
}

TaskWeights RoundedProduct::weightsOf(const Task& task) const {
  const std::byte* first = weights_ + task.cols.begin * stride_;
  if (task.bBatch > 0) first += gemm_.right.bytesOf(gemm_.b.batch.locate(task.bBatch));
  // Rows with gaps between them are not worth fetching.
  const int64_t bytes = stride_ == rowBytes_ ? lengthOf(task.cols) * stride_ : 0;
  const std::byte* second = first + width_ * stride_;
  return {ComingBytes{first, first + bytes}, halves_ == 2 ? ComingBytes{second, second + bytes} : ComingBytes{}};
}

RoundedProduct::Worker::Worker(const RoundedProduct& product, Workspace& space)
    : product_(product), space_(space), finisher_(product.epilogue_, space), sums_(space.take<float>(2 * kHalfSums)) {}

void RoundedProduct::Worker::run(const Task& task, const TaskWeights& next) {
  if (lengthOf(task.depth) == 0) finishZeros(task);
  else if (product_.takesDots(lengthOf(task.rows))) runDots(task, next);
  else runPanels(task, next);
}

// The rows of one panel. Those of a last one that is not full are copied, and followed by zeros.
BlockRows RoundedProduct::Worker::rowsAt(const ComingBytes& weights, const Task& task, int64_t col) {
  const RoundedProduct& p = product_;
  const std::byte* first = weights.at + (col - task.cols.begin) * p.stride_;
  const int64_t lanes = p.kernels_.lanes, count = p.width_ - col;
  if (count >= lanes) return {first, p.stride_, p.blocks_};
  if (edge_ == nullptr) edge_ = space_.take(lanes * p.rowBytes_ + kEncodedSlack);
  std::memset(edge_, 0, lanes * p.rowBytes_);
  for (int64_t row = 0; row < count; ++row)
    std::memcpy(edge_ + row * p.rowBytes_, first + row * p.stride_, p.rowBytes_);
  return {edge_, p.rowBytes_, p.blocks_};
}

// The sums' rows have room for whole units, and the epilogue wants them dense.
void RoundedProduct::Worker::finish(const Patch& patch) {
  const int64_t width = lengthOf(patch.cols), pitch = roundUp(width, kColumnUnit);
  for (int64_t half = 0; half < product_.halves_ && width != pitch; ++half) {
    float* sums = sums_ + half * kHalfSums;
    for (int64_t row = 1; row < lengthOf(patch.rows); ++row)
      std::memmove(sums + row * width, sums + row * pitch, width * sizeof(float));
  }
  finisher_.finish(patch, reinterpret_cast<const std::byte*>(sums_), kHalfSums * sizeof(float));
}

void RoundedProduct::Worker::finishZeros(const Task& task) {
  for (int64_t half = 0; half < product_.halves_; ++half)
    std::fill_n(sums_ + half * kHalfSums, lengthOf(task.cols), 0.0F);
  for (int64_t row = task.rows.begin; row < task.rows.end; ++row) finish({task.batch, {row, row + 1}, task.cols});
}

void RoundedProduct::Worker::runDots(const Task& task, const TaskWeights& next) {
  const RoundedProduct& p = product_;
  const int64_t lanes = p.kernels_.lanes, pitch = roundUp(lengthOf(task.cols), kColumnUnit);
  const TaskWeights weights = p.weightsOf(task);
  const int64_t lead = ceilDiv(kFetchLead, lanes * p.rowBytes_) * lanes * p.rowBytes_;
  ComingBytes{weights[0].at, std::min(weights[0].at + lead, weights[0].end)}.fetchAll();
  for (int64_t first = task.rows.begin; first < task.rows.end; first += kMostRoundedRows) {
    const Range some{first, std::min(first + kMostRoundedRows, task.rows.end)};
    RoundedStrip strip{.rowCount = lengthOf(some), .sumStride = pitch};
    for (int64_t i = 0; i < strip.rowCount; ++i) strip.rows[i] = p.roundedRow(task.batch, first + i);
    for (int64_t half = 0; half < p.halves_; ++half) {
      for (int64_t col = task.cols.begin; col < task.cols.end; col += lanes) {
        const BlockRows rows = rowsAt(weights[half], task, col);
        const std::byte* ahead = rows.first + lead;
        if (const int64_t beyond = ahead - weights[half].end; beyond >= 0) {
          const ComingBytes& after = half + 1 < p.halves_ ? weights[1] : next[0];
          ahead = beyond < after.end - after.at ? after.at + beyond : rows.first;
        }
        strip.sums = sums_ + half * kHalfSums + col - task.cols.begin;
        if (strip.rowCount > 1 && p.kernels_.dots != nullptr) {
          p.kernels_.dots(strip, rows, ahead);
          continue;
        }
        for (int64_t i = 0; i < strip.rowCount; ++i) p.kernels_.dot(strip.sums + i * pitch, rows, strip.rows[i], ahead);
      }
    }
    finish({task.batch, some, task.cols});
  }
}

void RoundedProduct::Worker::runPanels(const Task& task, TaskWeights next) {
  const RoundedProduct& p = product_;
  const QuantizedKernels& kernels = p.kernels_;
  const int64_t pitch = roundUp(lengthOf(task.cols), kColumnUnit), count = pitch / kernels.lanes;
  if (panels_ == nullptr) {
    panels_ = space_.take(p.halves_ * p.panelCols_ / kernels.lanes * p.panelBytes_);
    scratch_ = space_.take(kernels.tallStrips.rows * p.pieces_ * kernels.roundedBytes);
  }
  const TaskWeights weights = p.weightsOf(task);
  for (int64_t panel = 0; panel < p.halves_ * count; ++panel) {
    kernels.unpack(panels_ + panel * p.panelBytes_,
                   rowsAt(weights[panel / count], task, task.cols.begin + panel % count * kernels.lanes));
  }

  RoundedStrip strip{.pieces = p.pieces_, .panelCount = count, .sumStride = pitch, .scratch = scratch_};
  int64_t unfinished = task.rows.begin;
  for (int64_t row = task.rows.begin; row < task.rows.end;) {
    const int64_t left = task.rows.end - row;
    const QuantizedKernels::Strips& strips = left > kernels.strips.rows ? kernels.tallStrips : kernels.strips;
    // A last strip of a row or two would be slow, so the last two then share their rows evenly.
    strip.rowCount = left > strips.rows && left < strips.rows + 3 ? (left + 1) / 2 : std::min(left, strips.rows);
    for (int64_t i = 0; i < strip.rowCount; ++i) strip.rows[i] = p.roundedRow(task.batch, row + i);
    for (int64_t half = 0; half < p.halves_; ++half) {
      strip.panels = panels_ + half * count * p.panelBytes_;
      strip.sums = sums_ + half * kHalfSums + (row - unfinished) * pitch;
      strip.ahead = &next[half];
      strips.multiply(strip);
    }
    row += strip.rowCount;
    if (row < task.rows.end && (row - unfinished + kernels.tallStrips.rows) * pitch <= kFinishedSums) continue;
    finish({task.batch, {std::exchange(unfinished, row), row}, task.cols});
  }
}

}  // namespace scoria::cpu
