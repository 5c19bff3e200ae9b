#include "runtime/encoded.h"

namespace scoria {
namespace {

// Decodes the blocks that the operand reaches.
Tensor redirect(Stream& stream, Operand& operand) {
  const int64_t length = blockOf(operand.format).length;
  Range reach = operand.layout.span();
  if (reach.begin < reach.end && operand.pickExtent > 0) {
    const int64_t picked = (operand.pickExtent - 1) * operand.pickStride;
    (picked < 0 ? reach.begin : reach.end) += picked;
  }
  const int64_t first = reach.begin / length * length;
  const Dims shape{1, roundUp(reach.end, length) - first};
  Tensor decoded = stream.empty(DType::F32, shape);
  const Operand blocks{.buffer = operand.buffer, .layout = Layout::dense(shape, first), .format = operand.format};
  stream.launch({Decode{.blocks = blocks, .result = decoded.operand(Access::Write)}});
  operand.buffer = decoded.storage.get();
  operand.layout.offset -= first;
  operand.format = Format::Dense;
  return decoded;
}

}  // namespace

Tensors decodeOperands(Stream& stream, Kernel& kernel) {
  if (kernel.is<Decode>()) return {};
  forEachOperand(kernel, [](const Operand& operand) {
    require(!operand.isEncoded() || !operand.writes(), Status::Argument,
            "a quantised tensor cannot be written: Clone decodes it");
  });
  const auto* gemm = std::get_if<Gemm>(&kernel.family);
  Tensors copies;
  forEachOperand(kernel, [&](Operand& operand) {
    if (operand.isEncoded() && (gemm == nullptr || &operand != &gemm->right || !gemm->walksBlocks()))
      copies.push_back(redirect(stream, operand));
  });
  return copies;
}

bool hasEncodedRows(const Tensor& matrix) {
  if (!matrix.isEncoded() || matrix.rank() != 2 || matrix.count() == 0) return false;
  const Layout& rows = matrix.layout;
  const int64_t length = blockOf(matrix.format()).length;
  return rows.strides[1] == 1 && rows.strides[0] >= 0 && rows.strides[0] % length == 0 && rows.shape[1] % length == 0 &&
         rows.offset % length == 0;
}

Tensor decodeRows(Stream& stream, const Tensor& matrix, const Tensor& indices) {
  Tensor rows = stream.empty(DType::F32, {indices.count(), matrix.size(1)});
  stream.launch({Decode{matrix.operand(), indices.operand(Dims{indices.count()}), rows.operand(Access::Write)}});
  return rows;
}

}  // namespace scoria
