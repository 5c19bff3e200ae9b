// Nothing is packed or copied. A unit of work is a block of rows times a block of panels.
#include "cpu/byte_product.h"

#include "cpu/convolution.h"
#include "cpu/simd/byte_strip.h"
#include "cpu/simd/layer_loops.h"
#include "cpu/simd/quantized.h"

namespace scoria::cpu {
namespace {

constexpr int64_t kMostUnitRows = 32 * kByteRows;
// The widest tile.
constexpr int64_t kUnitCols = 4 * kBytePanel;
// Sums that are finished together, and wait for that in the first-level cache.
constexpr int64_t kFinishedByteSums = 2048;

class ByteProduct {
 public:
  ByteProduct(const Machine& machine, const Gemm& gemm, const ByteForm& form)
      : multiply_(machine.simd.layers->multiplyBytes),
        armDots_(quantizedKernels(machine.simd, Format::Q8_0).round != nullptr),
        gemm_(gemm),
        form_(form),
        rows_(gemm.a.outer.count()),
        cols_(gemm.b.outer.count()),
        depth_(gemm_.a.depth.count()),
        runLength_(gemm_.a.depth.shape.back()),
        down_(ceilDiv(rows_, kMostUnitRows)) {
    for (int64_t k = 0; k < depth_; k += runLength_) runs_.push_back(gemm_.a.depth.locate(k));
    // Threads divide many rows, which they made themselves, and else the weights.
    const int64_t threads = machine.pool.threads();
    if (rows_ >= 8 * kByteRows * threads) down_ = roundUp(down_, threads);
    const int64_t units = ceilDiv(cols_, kUnitCols);
    const int64_t fitting = std::max<int64_t>(machine.level2Bytes / 8 / std::max<int64_t>(depth_ * kUnitCols, 1), 1);
    across_ = std::min(roundUp(ceilDiv(units, fitting), down_ % threads == 0 ? 1 : threads), units);
  }

  int64_t units() const { return down_ * across_; }
  int64_t cost() const { return std::max(rows_, kByteRows) * cols_ / units() * ceilDiv(depth_ + 1, 32); }

  void run(int64_t unit, Epilogue::Finisher& finisher, std::byte* sums) const {
    const Range rows = partOf(rows_, kByteRows, down_, unit / across_), cols = colsOf(unit);
    const int64_t width = lengthOf(cols), together = rowsTogether(width);
    ByteStrip strip{.runs = runs_,
                    .runLength = runLength_,
                    .panels = panelsAt(cols.begin),
                    .panelPitch = depth_ * kBytePanel,
                    .panelCount = width / kBytePanel,
                    .termCount = static_cast<int>(form_.terms.size()),
                    .scales = form_.scales,
                    .colScales = form_.colScales != nullptr ? dataOf<float>(*form_.colScales) + cols.begin : nullptr,
                    .sumStride = width,
                    .armDots = armDots_};
    for (int i = 0; i < strip.termCount; ++i)
      strip.terms[i].ofCols = dataOf<int32_t>(*form_.terms[i].ofCols) + cols.begin;
    const Range coming = colsOf(unit + 1);
    strip.ahead = memoryOf(panelsAt(coming.begin), across_ == 1 ? 0 : lengthOf(coming) * depth_);
    for (int64_t first = rows.begin; first < rows.end; first += together) {
      const Range some{first, std::min(first + together, rows.end)};
      for (int64_t row = first; row < some.end; row += kByteRows) {
        placeRows(strip, {row, std::min(row + kByteRows, some.end)});
        strip.sums = sums + (row - first) * width * sizeof(int32_t);
        multiply_(strip);
      }
      finisher.finish({0, some, cols}, sums);
    }
  }

  int64_t mostSums() const {
    return std::max(kFinishedByteSums, kByteRows * ceilDiv(ceilDiv(cols_, kUnitCols), across_) * kUnitCols);
  }

 private:
  static int64_t rowsTogether(int64_t width) {
    return std::max<int64_t>(kFinishedByteSums / (width * kByteRows), 1) * kByteRows;
  }
  // Part i of nearly equal ones, which begin on multiples of the step.
  static Range partOf(int64_t count, int64_t step, int64_t parts, int64_t i) {
    const Range steps = evenPart({0, ceilDiv(count, step)}, parts, i);
    return {steps.begin * step, std::min(steps.end * step, count)};
  }
  Range colsOf(int64_t unit) const { return partOf(cols_, kUnitCols, across_, unit % across_); }
  const int8_t* panelsAt(int64_t col) const { return dataOf<int8_t>(gemm_.right) + col * depth_; }

  template <class T>
  static T ofRow(const Operand& operand, int64_t row) {
    return dataOf<T>(operand)[row * operand.layout.strides[1]];
  }

  void placeRows(ByteStrip& strip, Range rows) const {
    const Layout& outer = gemm_.a.outer;
    strip.rowCount = lengthOf(rows);
    for (int64_t i = 0, row = rows.begin; row < rows.end; ++i, ++row) {
      strip.rows[i] = dataOf<uint8_t>(gemm_.left) + (outer.rank() == 1 ? row * outer.strides[0] : outer.locate(row));
      for (int t = 0; t < strip.termCount; ++t) strip.terms[t].ofRows[i] = ofRow<int32_t>(*form_.terms[t].ofRows, row);
      strip.rowScales[i] = 1;
      for (const Operand* scale : form_.rowScales) strip.rowScales[i] *= ofRow<float>(*scale, row);
    }
  }

  void (*const multiply_)(ByteStrip&);
  const bool armDots_;
  const Gemm& gemm_;
  const ByteForm& form_;
  const int64_t rows_;
  const int64_t cols_;
  const int64_t depth_;
  const int64_t runLength_;
  std::vector<int64_t> runs_;
  int64_t down_;
  int64_t across_;
};

void multiplyInBytes(const Machine& machine, const Gemm& gemm, ByteForm form) {
  const Kernel rest{Pointwise{}, std::move(form.rest)};
  const Epilogue epilogue(machine.simd, rest, gemm);
  const ByteProduct product(machine, gemm, form);
  machine.pool.forRanges(product.units(), product.cost(), [&](int64_t begin, int64_t end, Workspace& space) {
    Epilogue::Finisher finisher(epilogue, space);
    std::byte* sums = space.take(product.mostSums() * int64_t{sizeof(int32_t)});
    for (int64_t unit = begin; unit < end; ++unit) product.run(unit, finisher, sums);
  });
}

}  // namespace

void runByteProduct(const Machine& machine, const Kernel& kernel) {
  const Gemm& given = std::get<Gemm>(kernel.family);
  ByteForm form = byteFormOf(kernel.sweep);
  if (given.left.dtype == DType::U8) return multiplyInBytes(machine, given, std::move(form));

  const int64_t rows = given.a.outer.count(), depth = given.a.depth.count();
  Lease room(machine.scratch, rows * (int64_t{sizeof(ByteScale)} + depth));
  const Operand steps{&room, DType::F32, Access::Read, {kernel.sweep.shape, {0, 2, 0}, 0}};
  const Operand zeros{&room, DType::I32, Access::Read, {kernel.sweep.shape, {0, 2, 0}, 1}};
  Gemm gemm = given;
  gemm.left = {&room, DType::U8, Access::Read, Layout::dense({rows, depth}, rows * int64_t{sizeof(ByteScale)})};
  machine.pool.forRanges(rows, depth, [&](int64_t begin, int64_t end, Workspace& /*space*/) {
    for (int64_t row = begin; row < end; ++row) {
      dataOf<ByteScale>(steps)[row] = machine.simd.layers->roundToBytes(dataOf<uint8_t>(gemm.left) + row * depth,
                                                                        dataOf<float>(given.left) + row * depth, depth);
    }
  });
  form.terms.push_back({&zeros, &given.columnSums});
  form.rowScales.push_back(&steps);
  multiplyInBytes(machine, gemm, std::move(form));
}

}  // namespace scoria::cpu
