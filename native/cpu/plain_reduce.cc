#include "cpu/plain_reduce.h"

#include "cpu/simd/layer_loops.h"

namespace scoria::cpu {
namespace {

// The most rows that are folded one after another, which bounds the rounding error.
constexpr int64_t kRowsInPart = 512;
constexpr int64_t kColumnsInCache = 2048;
constexpr int64_t kLongestPlainRow = 1 << 16;

void foldDenseRows(const Machine& machine, const Reduce& reduce, const float* x, int64_t rows, int64_t length) {
  const Fold fold = machine.simd.fold(reduce.combiner, DType::F32);
  machine.pool.forRanges(rows, length, [&](int64_t begin, int64_t end, Workspace&) {
    fold(dataOf<float>(reduce.result) + begin, x + begin * length, end - begin, length);
  });
}

// The layout is [blocks, columns, rows], where the columns are dense and the rows are folded.
void foldAcrossRows(const Machine& machine, const Reduce& reduce, const float* x, const Layout& layout) {
  const int64_t blocks = layout.shape[0], cols = layout.shape[1], rows = layout.shape[2];
  const int64_t parts = ceilDiv(rows, kRowsInPart), pieces = ceilDiv(cols, kColumnsInCache);
  std::optional<Lease> partials;
  Operand target = reduce.result;
  if (parts > 1) {
    partials.emplace(machine.scratch, parts * blocks * cols * sizeOf(DType::F32));
    target = {&*partials, DType::F32, Access::Read, Layout::dense({parts, blocks * cols})};
  }
  const int64_t cost = std::min(rows, kRowsInPart) * std::min(cols, kColumnsInCache);
  machine.pool.forRanges(parts * blocks * pieces, cost, [&](int64_t begin, int64_t end, Workspace&) {
    for (int64_t item = begin; item < end; ++item) {
      const int64_t col = item % pieces * kColumnsInCache, line = item / pieces, row = line / blocks * kRowsInPart;
      machine.simd.layers->foldColumns(reduce.combiner, dataOf<float>(target) + line * cols + col,
                                       x + line % blocks * layout.strides[0] + row * layout.strides[2] + col,
                                       std::min(kRowsInPart, rows - row), layout.strides[2],
                                       std::min(kColumnsInCache, cols - col));
    }
  });
  if (parts == 1) return;
  const Kernel next = foldParts(reduce.combiner, target, reduce.result);
  run(machine, next, std::get<Reduce>(next.family));
}

}  // namespace

bool runPlainReduce(const Machine& machine, const Sweep& sweep, const Reduce& reduce) {
  const std::vector<Instruction>& code = sweep.program.code;
  if (code.size() != 1 || code[0].code != Code::Load || reduce.steady || reduce.combiner == Combiner::Mul) return false;
  const Operand& source = sweep.operands[code[0].slot];
  if (source.dtype != DType::F32 || reduce.result.dtype != DType::F32) return false;
  const Dims &shape = source.layout.shape, &strides = source.layout.strides;
  const int kept = reduce.keptRank;
  if (kept < 1 || kept > 2 || shape.size() != kept + 1) return false;

  if (kept == 1 && source.layout.isDense() && shape[1] >= 32 && shape[1] <= kLongestPlainRow) {
    foldDenseRows(machine, reduce, dataOf<float>(source), shape[0], shape[1]);
    return true;
  }
  if (strides[kept - 1] != 1 || shape[kept - 1] < 64) return false;
  foldAcrossRows(machine, reduce, dataOf<float>(source),
                 kept == 2 ? source.layout : Layout{shape.inserted(0, 1), strides.inserted(0, 0)});
  return true;
}

}  // namespace scoria::cpu
