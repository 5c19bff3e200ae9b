// One dispatch, described without a device.
#pragma once

#include <compare>

#include "kernel/kernel.h"
#include "vulkan/hazards.h"
#include "vulkan/shaders.h"
#include "vulkan/target.h"

namespace scoria::vulkan {

// Unless a dispatch asks for another.
inline constexpr int64_t kGroupSize = 128;
inline constexpr int64_t kMostGroupsPerAxis = 65535;

// One instruction of a program, as a call of its function in program.glsl.
struct Call {
  Code code = Code::Scalar;
  DType type = DType::F32;
  uint32_t aux = 0;
  std::array<int16_t, 3> args{};
  bool packed = false;  // a wide shader's load or store of four neighbours at once
  int program = 0;      // which of the shader's it is part of; the arguments count from that one's start

  auto operator<=>(const Call&) const = default;
};

// Where an instrumented shader finds the ranges that it may touch: see instrument.h.
struct AuditTable {
  uint32_t table = 0;  // zero in a plain shader
  uint32_t ranges = 0;
  uint32_t written = 0;

  auto operator<=>(const AuditTable&) const = default;
};

// All that a pipeline is compiled from. It holds no sizes, strides or scalars, so that few are ever needed.
struct PipelineKey {
  Shader shader = Shader::Pointwise;
  std::vector<uint32_t> constants;  // by specialization id
  std::vector<Call> calls;
  int result = -1;
  int64_t groupSize = kGroupSize;
  bool unrolls = true;  // the loops that ask for it
  AuditTable audit;

  auto operator<=>(const PipelineKey&) const = default;
};

// Stands for the kernel's working memory, whose address is known only at the launch.
Buffer* scratchBuffer();

// A place in the parameters that holds an address, and the bytes that the shader reaches through it.
struct Site {
  size_t word = 0;
  const Buffer* buffer = nullptr;
  int64_t offset = 0;
  Range reach;
  bool writes = false;

  Use use(uint64_t scratch) const;
};

// How the invocations of a workgroup share out their work: Teams in team.glsl.
struct Teams {
  int64_t count = 0;
  int64_t lanes = 1;
  bool interleaved = false;  // neighbouring invocations belong to different teams
};

// The fewest lanes, at most a workgroup, of which each gets no more than its share of the items.
int64_t lanesFor(int64_t items, int64_t share);
// Teams that each fold `depth` elements, laid out so that neighbouring invocations load neighbouring elements.
Teams teamsToFold(const Tuning& tuning, int64_t outputs, int64_t depth, bool denseInDepth);

// Whether the offset and every stride are whole packs of that many elements.
bool stepsInPacks(const Layout& layout, int64_t pack);
// Whether vector loads can read it along its last axis. Buffers are aligned for any pack.
bool comesInPacks(const Layout& layout, int64_t pack);

struct Dispatch {
  PipelineKey key;
  int64_t firstGroup = 0;
  int64_t groups = 0;
  int64_t work = 0;  // elements loaded and stored, plus a 64th of the multiply-adds that are done in register tiles
  std::vector<uint32_t> words;
  std::vector<Site> sites;
  int programs = 0;
  size_t firstSweep = 0;  // among the words

  template <class... Constants>
  void specialize(Constants... constants) {
    (key.constants.push_back(static_cast<uint32_t>(constants)), ...);
  }

  // These append parameters, with the alignment that std430 gives them.
  template <class... Numbers>
  void put(Numbers... numbers) {
    (words.push_back(static_cast<uint32_t>(numbers)), ...);
  }
  void putFloat(float value) { put(std::bit_cast<uint32_t>(value)); }
  void putLong(uint64_t bits);
  void putDivisor(int64_t extent);
  // Also sizes the grid, so the size of a workgroup must be settled.
  void putTeams(const Teams& teams);
  void putAddress(const Operand& operand, Access access) { putAddress(operand, access, operand.byteSpan()); }
  void putAddress(const Operand& operand, Access access, Range reach);
  // Appends the sweep's axes, operands and scalars, and adds its program to the key. Returns how many words after the
  // first sweep's it starts.
  uint32_t putSweep(const Sweep& sweep);

  // Writes the parameters, with the addresses that the buffers have now.
  void writeParameters(std::byte* target, uint64_t scratch) const;
  std::vector<Use> uses(uint64_t scratch) const;
  int64_t parameterBytes() const { return roundUp(static_cast<int64_t>(words.size() * sizeof(uint32_t)), 16); }
};

}  // namespace scoria::vulkan
