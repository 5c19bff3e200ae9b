#include "vulkan/lowering.h"

#include "vulkan/gangs.h"

namespace scoria::vulkan {
namespace {

constexpr int64_t kSquareSide = 32;

void lower(Lowering& lowering, const Kernel& kernel, const Pointwise& /*pointwise*/) {
  lowerPointwise(lowering, kernel.sweep);
}

void lower(Lowering& lowering, const Kernel& /*kernel*/, const Philox& philox) {
  const Operand& result = philox.result;
  const int64_t count = result.layout.count();
  const int64_t counters = ceilDiv(count, philox.kind == Philox::Normal ? 2 : 4);
  Dispatch& dispatch = lowering.add(Shader::Philox, count);
  dispatch.specialize(philox.kind, lowering.target.tuning.vectors && count % 4 == 0 && result.layout.offset % 4 == 0);
  dispatch.groups = ceilDiv(counters, kGroupSize);
  dispatch.putAddress(philox.state, Access::Read);
  dispatch.putAddress(result, Access::Write);
  dispatch.put(count, counters);
  for (const float value : {philox.scale, philox.shift, philox.ceiling}) dispatch.putFloat(value);
}

// Where an operand runs across the sweep's last axis, as in a transpose, has each workgroup take a square. All of a
// memory sector that it loads is then used at once.
void walkInSquares(Sweep& sweep) {
  const int last = sweep.shape.size() - 1;
  if (last < 1 || last + 2 >= kMaxRank || sweep.shape[last] % kSquareSide != 0) return;
  for (int axis = 0; axis < last; ++axis) {
    const auto runsAcross = [&](const Operand& x) {
      return x.buffer != nullptr && x.layout.strides[axis] == 1 && x.layout.strides[last] >= kSquareSide;
    };
    if (sweep.shape[axis] % kSquareSide != 0 || std::ranges::none_of(sweep.operands, runsAcross)) continue;
    const Dims sides{kSquareSide, kSquareSide};
    sweep.shape =
        sweep.shape.with(axis, sweep.shape[axis] / kSquareSide).with(last, sweep.shape[last] / kSquareSide) + sides;
    for (Operand& operand : sweep.operands) {
      const Dims& steps = operand.layout.strides;
      const Dims across = steps.with(axis, steps[axis] * kSquareSide).with(last, steps[last] * kSquareSide);
      operand.layout = {sweep.shape, across + steps.select({axis, last}), operand.layout.offset};
    }
    return;
  }
}

}  // namespace

Dispatch& Lowering::add(Shader shader, int64_t work) {
  Dispatch& dispatch = dispatches.emplace_back(Dispatch{.key = {shader}, .work = work});
  dispatch.words.reserve(64);
  dispatch.sites.reserve(4);
  return dispatch;
}

Operand Lowering::reserve(DType dtype, const Dims& shape) {
  const Operand array{scratchBuffer(), dtype, Access::Update, Layout::dense(shape, scratchBytes / sizeOf(dtype))};
  scratchBytes += roundUp(shape.product() * sizeOf(dtype), 256);
  return array;
}

void lower(Lowering& lowering, const Kernel& kernel) {
  const auto refuseF64 = [](DType dtype) { require(dtype != DType::F64, Status::Unsupported, "Vulkan has no F64"); };
  forEachOperand(kernel, [&](const Operand& operand) { refuseF64(operand.dtype); });
  for (const Instruction& instruction : kernel.sweep.program.code) refuseF64(instruction.type);
  std::visit([&](const auto& family) { lower(lowering, kernel, family); }, kernel.family);
}

size_t gangAt(const Tuning& tuning, Gang coming) {
  // So small a device never waits for a launch, and would only have more pipelines to compile.
  if (tuning.units <= 2) return 1;
  return std::max<size_t>({projectionsAt(coming), stagesAt(coming), 1});
}

// A plan that is timed gives each kernel alone, without its companions.
std::span<const Kernel> lowerNext(Lowering& lowering, std::span<const Kernel> kernels) {
  const size_t count = 1 + kernels[0].companions;
  if (count == 1 || count > kernels.size()) {
    lower(lowering, kernels[0]);
    return kernels.subspan(1);
  }
  std::vector<const Kernel*> gang;
  for (const Kernel& kernel : kernels.first(count)) gang.push_back(&kernel);
  (gang.back()->is<Gemm>() ? lowerProjections : lowerStages)(lowering, gang);
  return kernels.subspan(count);
}

void lowerPointwise(Lowering& lowering, Sweep sweep) {
  sweep.coalesce();
  const int64_t count = sweep.shape.product();
  const Tuning& tuning = lowering.target.tuning;
  if (tuning.vectors && count >= tuning.busyInvocations()) walkInSquares(sweep);
  const bool wide = goesWide(tuning, sweep);
  const int64_t width = wide ? 4 : 1;
  // Small sweeps spread as widely as they can. Large ones would be bound by the rate of starting workgroups.
  const int64_t perGroup =
      kGroupSize * width * std::clamp<int64_t>(count / width / tuning.busyInvocations(), 1, 8 / width);
  Dispatch& dispatch =
      lowering.add(wide ? Shader::PointwiseWide : Shader::Pointwise, count * std::ssize(sweep.operands));
  dispatch.specialize(sweep.shape.size());
  dispatch.groups = ceilDiv(count, perGroup);
  dispatch.put(count, perGroup);
  dispatch.putSweep(sweep);
}

bool goesWide(const Tuning& tuning, const Sweep& sweep) {
  const auto isPacked = [](const Operand& x) { return x.buffer != nullptr && !x.picks() && comesInPacks(x.layout, 4); };
  return tuning.vectors && sweep.shape.product() >= tuning.busyInvocations() &&
         std::ranges::any_of(sweep.operands, isPacked);
}

void castResult(Program& program, DType dtype) {
  if (program.typeOf(program.result) != computeType(dtype)) program.result = cast({&program, program.result}, dtype).id;
}

}  // namespace scoria::vulkan
