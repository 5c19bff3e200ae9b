// What the sorting passes share. A row is a list of sorted runs, each cut to the length that is kept.
#include "team.glsl"
#include "float.glsl"
#include "element.glsl"

PARAMETERS {
  uint64_t source;
  uint64_t target;
  Teams teams;
  Divisor units;  // the teams of one row
  uint sourceRow;
  uint sourceRun;
  uint targetRow;
  uint targetRun;
  uint isLast;  // the last pass writes positions alone
  uint descending;
  uint nanFirst;
  uint largestKey;
};

layout(constant_id = 0) const uint kType = 0;

// An entry is (position, low key word, high key word). No two are equal, so any method of sorting them is stable.
const uvec3 kAfterAll = uvec3(~0u);

bool precedes(uvec3 a, uvec3 b) {
  if (isLong(kType) && a.z != b.z) return a.z < b.z;
  return a.y != b.y ? a.y < b.y : a.x < b.x;
}

uvec3 makeEntry(uint row, uint position) {
  uvec2 key = loadElement(kType, p.source, row * p.sourceRow + position);
  if (isFloat(kType)) {
    if (isNaN(asFloat(key))) return uvec3(position, (p.nanFirst | p.descending) != 0 ? 0u : ~0u, 0);
    key.x = uint(rankOf(asFloat(key)));
  }
  if (isSigned(kType)) key ^= isLong(kType) ? uvec2(0, kSignBit) : uvec2(kSignBit, 0);
  key.x = min(key.x, p.largestKey);
  return uvec3(position, p.descending != 0 ? ~key : key);
}

uvec3 loadEntry(uint index) {
  if (isLong(kType)) return Bits128(locate(p.source, index, 16)).bits.xyz;
  return uvec3(Bits64(locate(p.source, index, 8)).bits, 0);
}

void storeEntry(uint row, uint run, uint rank, uvec3 entry) {
  if (rank >= p.targetRun) return;
  const uint index = row * p.targetRow + run * p.targetRun + rank;
  if (p.isLast != 0) storeWord(p.target, index, entry.x);
  else if (isLong(kType)) Bits128(locate(p.target, index, 16)).bits = uvec4(entry, 0);
  else Bits64(locate(p.target, index, 8)).bits = entry.xy;
}
