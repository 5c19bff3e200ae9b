#include <cmath>

#include "vulkan/lowering.h"

namespace scoria::vulkan {
namespace {

void widenRows(Lowering& lowering, Operand source, const Decode& decode) {
  Sweep sweep{decode.result.layout.shape};
  if (decode.picks) {
    Operand picks = decode.picks;
    picks.layout = {sweep.shape, {1, 0}, picks.layout.offset};
    source.pickExtent = source.layout.shape[0];
    source.pickStride = source.layout.strides[0];
    source.layout = {sweep.shape, {0, 1}, source.layout.offset};
    const Expr row = sweep.load(picks);
    sweep.store(decode.result, sweep.pick(source, row, sweep.scalar(DType::F32, NAN)));
  } else {
    sweep.store(decode.result, sweep.load(source));
  }
  lowerPointwise(lowering, std::move(sweep));
}

}  // namespace

Operand withoutBF16Format(Operand operand) {
  if (operand.format != Format::BF16) return operand;
  operand.format = Format::Dense;
  operand.dtype = DType::BF16;
  return operand;
}

void lower(Lowering& lowering, const Kernel& /*kernel*/, const Decode& decode) {
  const Operand blocks = withoutBF16Format(decode.blocks);
  if (!blocks.isEncoded()) return widenRows(lowering, blocks, decode);

  const Layout& result = decode.result.layout;
  const int64_t fours = result.count() / 4;
  Dispatch& dispatch = lowering.add(Shader::Decode, 2 * result.count());
  dispatch.specialize(static_cast<bool>(decode.picks), lowering.target.tuning.vectors && result.offset % 4 == 0,
                      blocks.format);
  dispatch.groups = ceilDiv(fours, kGroupSize);
  dispatch.putAddress(blocks, Access::Read);
  dispatch.putAddress(decode.picks, Access::Read);
  dispatch.putAddress(decode.result, Access::Write);
  dispatch.put(fours, blocks.layout.shape[0], blocks.layout.strides[0]);
  dispatch.putDivisor(blocks.layout.shape[1] / 4);
}

}  // namespace scoria::vulkan
