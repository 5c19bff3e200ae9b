// A team is the part of a workgroup that shares one output or row. It needs no subgroup operations, so the order of a
// fold is the same on every device.
struct Teams {
  uint count;
  uint lanes;    // a power of two
  uint spacing;  // between a team's lanes: 1, or else the number of teams in a workgroup
};

uint team;
uint lane;
uint lanes;
uint laneSpacing;

// Returns whether this invocation's team exists. If not, it must still reach every barrier.
bool joinTeam(Teams teams) {
  lanes = teams.lanes;
  laneSpacing = teams.spacing;
  const uint local = gl_LocalInvocationIndex;
  const int laneBits = findLSB(lanes);
  lane = local >> findLSB(laneSpacing) & (lanes - 1);
  team = groupIndex() * (kGroupSize >> laneBits) + (laneSpacing == 1 ? local >> laneBits : local & (laneSpacing - 1));
  return team < teams.count;
}
