#include "vulkan/dispatch.h"

namespace scoria::vulkan {
namespace {

int64_t ceilPowerOfTwo(int64_t n) { return static_cast<int64_t>(std::bit_ceil(static_cast<uint64_t>(n))); }

uint64_t baseOf(const Site& site, uint64_t scratch) {
  return site.buffer == scratchBuffer() ? scratch : site.buffer->address;
}

// Returns where the record starts.
size_t putRecord(Dispatch& dispatch, const Operand& operand, Code code) {
  if (code == Code::Index) dispatch.putLong(operand.layout.offset);
  else dispatch.putAddress(operand, code == Code::Store ? Access::Write : Access::Read);
  const size_t start = dispatch.words.size() - 2;
  for (const int64_t stride : operand.layout.strides) dispatch.put(stride);
  if (code == Code::Pick) dispatch.put(operand.pickExtent, operand.pickStride);
  return start;
}

}  // namespace

Buffer* scratchBuffer() {
  static constinit Buffer marker;
  return &marker;
}

int64_t lanesFor(int64_t items, int64_t share) { return std::min(ceilPowerOfTwo(ceilDiv(items, share)), kGroupSize); }

Teams teamsToFold(const Tuning& tuning, int64_t outputs, int64_t depth, bool denseInDepth) {
  const int64_t wanted = lanesFor(tuning.busyInvocations(), outputs);
  if (denseInDepth) return {outputs, std::min(lanesFor(depth, 4), std::max<int64_t>(wanted, 32))};
  // Eight neighbouring outputs fill a 32-byte memory sector. An input that is bound by bandwidth takes whole cache
  // lines.
  const int64_t neighbours = outputs * depth >= 64 * tuning.busyInvocations() ? 32 : 8;
  const int64_t spare = kGroupSize / std::min(ceilPowerOfTwo(outputs), neighbours);
  return {outputs, std::min({lanesFor(depth, 8), wanted, spare}), true};
}

bool stepsInPacks(const Layout& layout, int64_t pack) {
  for (int axis = 0; axis < layout.rank(); ++axis) {
    if (layout.shape[axis] > 1 && layout.strides[axis] % pack != 0) return false;
  }
  return layout.offset % pack == 0;
}

bool comesInPacks(const Layout& layout, int64_t pack) {
  const int last = layout.rank() - 1;
  return last >= 0 && layout.strides[last] == 1 && layout.shape[last] % pack == 0 &&
         stepsInPacks(layout.narrowed(last, 0, 1), pack);
}

Use Site::use(uint64_t scratch) const {
  const uint64_t base = baseOf(*this, scratch);
  return {base + reach.begin, base + reach.end, writes};
}

void Dispatch::putLong(uint64_t bits) {
  if (words.size() % 2 != 0) put(0);
  put(bits, bits >> 32);
}

void Dispatch::putDivisor(int64_t extent) {
  const auto divisor = static_cast<uint64_t>(std::max<int64_t>(extent, 1));
  const auto shift = std::bit_width(divisor - 1);
  put(divisor, (((uint64_t{1} << shift) - divisor) << 32) / divisor + 1, shift);
}

void Dispatch::putTeams(const Teams& teams) {
  put(teams.count, teams.lanes, teams.interleaved ? key.groupSize / teams.lanes : 1);
  groups = ceilDiv(teams.count, key.groupSize / teams.lanes);
}

void Dispatch::putAddress(const Operand& operand, Access access, Range reach) {
  putLong(0);
  if (operand.buffer == nullptr) return;
  const int64_t offset = operand.bytesOf(operand.layout.offset);
  sites.push_back({words.size() - 2, operand.buffer, offset, reach, access != Access::Read});
}

uint32_t Dispatch::putSweep(const Sweep& sweep) {
  if (programs == 0) firstSweep = words.size();
  const size_t start = firstSweep, axes = words.size();
  for (const int64_t extent : sweep.shape) putDivisor(extent);

  const Program& program = sweep.program;
  const bool isWide = key.shader == Shader::PointwiseWide || key.shader == Shader::ReduceWide;
  if (programs == 0) key.result = program.result;
  key.calls.reserve(key.calls.size() + program.code.size());
  for (const Instruction& instruction : program.code) {
    Call call{.code = instruction.code, .type = computeType(instruction.type), .program = programs};
    std::copy_n(instruction.args.begin(), arityOf(call.code), call.args.begin());
    if (usesOperand(call.code)) {
      const Operand& operand = sweep.operands[instruction.slot];
      call.type = operand.dtype;
      call.packed = isWide && (call.code == Code::Load || call.code == Code::Store) && comesInPacks(operand.layout, 4);
      call.aux = static_cast<uint32_t>(putRecord(*this, operand, call.code) - start);
    } else if (call.code == Code::Scalar) {
      call.aux = static_cast<uint32_t>(words.size() - start);
      put(instruction.bits, instruction.bits >> 32);
    } else if (call.code == Code::Product) {
      call.aux = instruction.slot;
    } else if (call.code == Code::Cast) {
      call.type = instruction.type;
      call.aux = static_cast<uint32_t>(program.typeOf(call.args[0]));
    } else if (call.code >= Code::Eq && call.code <= Code::Le) {
      call.type = program.typeOf(call.args[0]);
    }
    key.calls.push_back(call);
  }
  ++programs;
  return static_cast<uint32_t>(axes - start);
}

void Dispatch::writeParameters(std::byte* target, uint64_t scratch) const {
  std::memcpy(target, words.data(), words.size() * sizeof(uint32_t));
  for (const Site& site : sites) {
    const uint64_t address = baseOf(site, scratch) + site.offset;
    std::memcpy(target + site.word * sizeof(uint32_t), &address, sizeof address);
  }
}

std::vector<Use> Dispatch::uses(uint64_t scratch) const {
  std::vector<Use> all;
  all.reserve(sites.size());
  for (const Site& site : sites) all.push_back(site.use(scratch));
  return all;
}

}  // namespace scoria::vulkan
