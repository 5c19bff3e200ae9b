#version 460
#extension GL_GOOGLE_include_directive : require
#include "common.glsl"
#include "team.glsl"

// A team folds one chunk for one output, into a dense [parts, outputs] array.
PARAMETERS {
  uint64_t result;
  uvec2 identity;
  Teams teams;
  Divisor outputs;
  uint depth;
  uint chunk;
  uint sweep[];
};

#include "program.glsl"
#include "fold.glsl"

layout(constant_id = 1) const int kKeptRank = 0;
layout(constant_id = 2) const uint kCombiner = 0;
layout(constant_id = 3) const uint kResultType = 0;

uvec2 foldValue(const uint type, Value value) {
#ifdef WIDE
  return combine(kCombiner, type, combine(kCombiner, type, value.x, value.y), combine(kCombiner, type, value.z, value.w));
#else
  return value;
#endif
}

void main() {
  const bool present = joinTeam(p.teams);
  const uint type = computeType(kResultType);
  uvec2 total = p.identity;
  if (present) {
    uint part = team;
    moveTo(peel(part, p.outputs), 0, kKeptRank);
    const uint first = part * p.chunk;
    const uint end = min(first + p.chunk, p.depth);
    for (uint position = first + kWidth * lane; position < end; position += kWidth * lanes) {
      moveTo(position, kKeptRank, kRank);
      total = combine(kCombiner, type, total, foldValue(type, program(NO_VALUE)));
    }
  }
  total = foldTeam(kCombiner, type, total);
  if (present && lane == 0) storeElement(kResultType, p.result, team, total);
}
