#include "vulkan/lowering.h"

namespace scoria::vulkan {
namespace {

// As in sample.glsl.
constexpr int64_t kChunk = 512;
constexpr int64_t kChunkLanes = 32;
// More would leave an invocation too few registers.
constexpr int64_t kMostSamplingLanes = 512;

}  // namespace

void lower(Lowering& lowering, const Kernel& /*kernel*/, const Sample& sample) {
  const int64_t rows = sample.logits.layout.shape[0], n = sample.logits.layout.shape[1];
  const int64_t chunks = ceilDiv(n, kChunk);
  const Operand peaks = lowering.reserve(DType::U32, {rows, chunks});
  Dispatch& survey = lowering.add(Shader::SamplePeaks, rows * n);
  survey.putAddress(sample.logits, Access::Read);
  survey.putAddress(peaks, Access::Write);
  survey.putTeams({rows * chunks, kChunkLanes});
  survey.putDivisor(chunks);
  survey.put(n);

  Dispatch& draw = lowering.add(Shader::Sample, 24 * rows * n);
  draw.key.groupSize =
      std::bit_floor(static_cast<uint64_t>(std::min(lowering.target.limits.invocations, kMostSamplingLanes)));
  draw.groups = rows;
  for (const Operand* operand : {&sample.logits, &peaks, &sample.state}) draw.putAddress(*operand, Access::Read);
  draw.putAddress(sample.result, Access::Write);
  draw.put(rows, n, sample.topK > 0 ? sample.topK : n, sample.sorts(), sample.strict);
  draw.putFloat(sample.topP);
  draw.putFloat(sample.minP);
  // A device may flush what is subnormal, and zero times infinity is NaN.
  using Floats = std::numeric_limits<float>;
  draw.putFloat(std::clamp(1 / sample.temperature, Floats::min(), Floats::max()));
}

}  // namespace scoria::vulkan
