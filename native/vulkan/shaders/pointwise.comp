#version 460
#extension GL_GOOGLE_include_directive : require
#include "common.glsl"

PARAMETERS {
  uint count;
  uint perGroup;
  uint sweep[];
};

#include "program.glsl"

void main() {
  const uint first = groupIndex() * p.perGroup;
  const uint end = min(first + p.perGroup, p.count);
  for (uint position = first + kWidth * gl_LocalInvocationIndex; position < end; position += kWidth * kGroupSize) {
    moveTo(position, 0, kRank);
    program(NO_VALUE);
  }
}
