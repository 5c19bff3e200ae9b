#include "cpu/epilogue.h"

#include "cpu/simd/layer_loops.h"

namespace scoria::cpu {
namespace {

// Also true of zero plus the product, which is how a plan fills a gradient's accumulator.
bool isProduct(const Program& program, int value) {
  const Instruction& instruction = program.code[value];
  if (instruction.code != Code::Add) return instruction.code == Code::Product;
  const Instruction& first = program.code[instruction.args[0]];
  return first.code == Code::Scalar && first.bits == 0 && isProduct(program, instruction.args[1]);
}

// The operand, if the sweep only stores the product there, unconverted and in dense rows.
const Operand* plainTarget(const Sweep& sweep) {
  const Instruction& last = sweep.program.code.back();
  if (sweep.operands.size() != 1 || last.code != Code::Store || !isProduct(sweep.program, last.args[0])) return nullptr;
  const Operand& target = sweep.operands[0];
  const bool denseRows = target.layout.strides[2] == 1 || sweep.shape[2] == 1;
  return target.dtype == computeType(target.dtype) && denseRows ? &target : nullptr;
}

// Of an operand whose rows are dense.
Block blockOf(const Operand& operand, const Patch& patch) {
  const Dims& strides = operand.layout.strides;
  const int64_t corner = patch.batch * strides[0] + patch.rows.begin * strides[1] + patch.cols.begin;
  return {dataOf(operand) + corner * sizeOf(operand.dtype), strides[1], 1, lengthOf(patch.rows), lengthOf(patch.cols)};
}

}  // namespace

Epilogue::Epilogue(const Simd& simd, const Kernel& kernel, const Gemm& gemm)
    : simd_(simd),
      sweep_(kernel.sweep),
      layer_(gemm.diagonal || gemm.paired ? std::nullopt : layerFormOf(kernel.sweep)),
      diagonal_(gemm.diagonal ? &gemm.diagonal : nullptr),
      direct_(gemm.diagonal || gemm.paired ? nullptr : plainTarget(kernel.sweep)),
      size_(sizeOf(computeType(gemm.left.dtype))) {
  if (!layer_) script_.emplace(simd, kernel.sweep, TileAxes{1, 2});
}

Lookahead* Epilogue::listMemory(const Patch& strip, Lookahead* first, const Lookahead* last) const {
  for (const Operand& operand : sweep_.operands) {
    const int64_t size = sizeOf(operand.dtype);
    if (first == last || !operand || operand.layout.strides[2] != 1 || operand.layout.strides[1] == 0) continue;
    const Block block = blockOf(operand, strip);
    *first++ = {block.data, block.rowStride * size, kCacheLine, ceilDiv(block.cols * size, kCacheLine)};
  }
  return first;
}

void Epilogue::endLayer(const Patch& patch, const std::byte* sums) const {
  LayerEnd end{
      blockOf(*layer_->result, patch), reinterpret_cast<const float*>(sums), {}, layer_->addendCount, layer_->gelu};
  for (int i = 0; i < end.addendCount; ++i) end.addends[i] = blockOf(*layer_->addends[i], patch);
  simd_.layers->endLayer(end);
}

Epilogue::Finisher::Finisher(const Epilogue& epilogue, Workspace& space) : epilogue_(epilogue) {
  if (epilogue.script_) evaluator_.emplace(*epilogue.script_, space);
}

void Epilogue::Finisher::finish(const Patch& patch, const std::byte* sums, int64_t halfBytes) {
  if (!evaluator_ || !epilogue_.script_) return epilogue_.endLayer(patch, sums);
  const Script& script = *epilogue_.script_;
  const int64_t width = lengthOf(patch.cols);
  const int64_t tileCols = std::min(width, script.capacity);
  const int64_t tileRows = script.capacity / tileCols;
  for (int64_t row = 0; row < lengthOf(patch.rows); row += tileRows) {
    for (int64_t col = 0; col < width; col += tileCols) {
      const Dims origin{patch.batch, patch.rows.begin + row, patch.cols.begin + col};
      const int64_t rows = std::min(tileRows, lengthOf(patch.rows) - row);
      const int64_t cols = std::min(tileCols, width - col);
      const std::byte* tile = sums + (row * width + col) * epilogue_.size_;
      const void* result = evaluator_->run(origin, rows, cols, {tile, tile + halfBytes});
      if (epilogue_.diagonal_ != nullptr) storeDiagonal(static_cast<const std::byte*>(result), origin, rows, cols);
    }
  }
}

void Epilogue::Finisher::storeDiagonal(const std::byte* tile, const Dims& origin, int64_t rows, int64_t cols) const {
  const Operand& diagonal = *epilogue_.diagonal_;
  for (int64_t i = std::max(origin[1], origin[2]); i < std::min(origin[1] + rows, origin[2] + cols); ++i) {
    void* to = dataOf(diagonal) + i * diagonal.layout.strides[0] * sizeOf(diagonal.dtype);
    const std::byte* from = tile + ((i - origin[1]) * cols + i - origin[2]) * epilogue_.size_;
    epilogue_.simd_.transfer(diagonal.dtype).store({to, 0, 1, 1, 1}, from);
  }
}

}  // namespace scoria::cpu
