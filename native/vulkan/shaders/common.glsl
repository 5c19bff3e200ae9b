// What every shader starts with. Each declares its own Parameters, in the order in which its lowering writes them.
#extension GL_EXT_buffer_reference : require
#extension GL_EXT_control_flow_attributes : require
#extension GL_EXT_shader_16bit_storage : require
#extension GL_EXT_shader_8bit_storage : require
#extension GL_EXT_shader_explicit_arithmetic_types_int64 : require

layout(local_size_x = 128, local_size_x_id = 100) in;
const uint kGroupSize = gl_WorkGroupSize.x;

#define PARAMETERS layout(buffer_reference, std430, buffer_reference_align = 8) restrict readonly buffer Parameters
layout(buffer_reference) buffer Parameters;
layout(push_constant) uniform Push {
  Parameters p;
  uint firstGroup;  // of a slice of a long dispatch
};

// Grids are folded into two axes, so a few workgroups lie past the end.
uint groupIndex() { return firstGroup + gl_WorkGroupID.y * gl_NumWorkGroups.x + gl_WorkGroupID.x; }
uint invocationIndex() { return groupIndex() * kGroupSize + gl_LocalInvocationIndex; }

uint multiplyHigh(uint a, uint b) {
  uint high, low;
  umulExtended(a, b, high, low);
  return high;
}

// GPUs have no integer divider, so extents come with a reciprocal. Exact for numerators below 2^31.
struct Divisor {
  uint extent;
  uint multiplier;
  uint shift;
};

// Returns the coordinate along the innermost axis, and leaves the position over the others.
uint peel(inout uint position, Divisor axis) {
  const uint outer = (multiplyHigh(position, axis.multiplier) + position) >> axis.shift;
  const uint coordinate = position - outer * axis.extent;
  position = outer;
  return coordinate;
}

#ifndef SHARING
#define SHARING
#endif
layout(buffer_reference, std430, buffer_reference_align = 1) SHARING buffer Bits8 { uint8_t bits; };
layout(buffer_reference, std430, buffer_reference_align = 2) SHARING buffer Bits16 { uint16_t bits; };
layout(buffer_reference, std430, buffer_reference_align = 4) SHARING buffer Bits32 { uint bits; };
layout(buffer_reference, std430, buffer_reference_align = 8) SHARING buffer Bits64 { uvec2 bits; };
layout(buffer_reference, std430, buffer_reference_align = 16) SHARING buffer Bits128 { uvec4 bits; };

// Indices wrap like signed numbers, because strides may be negative. Byte offsets need all 64 bits.
uint64_t locate(uint64_t base, uint index, int size) { return base + uint64_t(int64_t(int(index)) * size); }

uint loadWord(uint64_t base, uint index) { return Bits32(locate(base, index, 4)).bits; }
void storeWord(uint64_t base, uint index, uint word) { Bits32(locate(base, index, 4)).bits = word; }
// Newer lavapipes make a load whose address all invocations share even in a branch that none takes. So an operand that
// may be absent is read outside any branch, and the parameters stand in for it.
#define OR_PARAMETERS(base) (base == 0 ? uint64_t(p) : base)
#define LOAD_WORD_IF_PRESENT(base, index) loadWord(OR_PARAMETERS(base), base == 0 ? 0 : index)
float loadFloat(uint64_t base, uint index) { return uintBitsToFloat(loadWord(base, index)); }
void storeFloat(uint64_t base, uint index, float x) { storeWord(base, index, floatBitsToUint(x)); }
