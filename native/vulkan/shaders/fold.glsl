shared uvec2 foldSlots[kGroupSize];

// Folds the lanes' values pairwise, and gives every lane the result.
uvec2 foldTeam(uint combiner, uint type, uvec2 value) {
  if (lanes == 1) return value;
  const uint local = gl_LocalInvocationIndex;
  foldSlots[local] = value;
  barrier();
  for (uint reach = lanes / 2; reach > 0; reach /= 2) {
    if (lane < reach) {
      value = combine(combiner, type, value, foldSlots[local + reach * laneSpacing]);
      foldSlots[local] = value;
    }
    barrier();
  }
  value = foldSlots[local - lane * laneSpacing];
  barrier();
  return value;
}
