// Softmax and the norms.
#include "vulkan/gangs.h"

namespace scoria::vulkan {
namespace {

constexpr int64_t kMostQuads = 8;
// More would leave an invocation too few registers.
constexpr int64_t kMostLanes = 512;

}  // namespace

int64_t longestRow(const Limits& limits) {
  const auto lanes = std::bit_floor(static_cast<uint64_t>(std::min(limits.invocations, kMostLanes)));
  return 4 * kMostQuads * static_cast<int64_t>(lanes);
}

void lower(Lowering& lowering, const Kernel& kernel, const Rowwise& rowwise) {
  if (rowwise.steady) return lowerStages(lowering, std::array{&kernel});
  const Layout& x = rowwise.input.layout;
  const int64_t n = x.shape.back();
  // Three sizes keep the number of pipelines small.
  const int64_t quads = n <= 128 ? 1 : n <= 2048 ? 4 : kMostQuads;
  const auto lanes = static_cast<int64_t>(std::bit_ceil(static_cast<uint64_t>(ceilDiv(n, 4 * quads))));
  bool aligned = n % 4 == 0;
  forEachNamedOperand(kernel, [&](const Operand& operand) { aligned &= operand.layout.offset % 4 == 0; });

  Dispatch& dispatch = lowering.add(Shader::Rowwise, 3 * x.count());
  dispatch.key.groupSize = std::max(lanes, kGroupSize);
  dispatch.specialize(rowwise.kind, quads, lowering.target.tuning.vectors && aligned);
  dispatch.putTeams({x.count() / n, lanes});
  dispatch.put(n);
  dispatch.putFloat(rowwise.epsilon);
  dispatch.putAddress(rowwise.input, Access::Read);
  dispatch.putAddress(rowwise.result, Access::Write);
  dispatch.putAddress(rowwise.weight, Access::Read);
  dispatch.putAddress(rowwise.bias ? rowwise.bias : rowwise.upstream, Access::Read);
  dispatch.putAddress(rowwise.inverseRms, Access::Write);
}

}  // namespace scoria::vulkan
