// How a workgroup finds its tile of the product.
layout(constant_id = 15) const uint kRows = 64;
layout(constant_id = 16) const uint kColumns = 64;
layout(constant_id = 17) const uint kStep = 32;

// Tiles are taken column by column within bands of this many rows, so that those under way at one time share most of
// their operands in the cache.
const uint kBand = 8;

uint slabIndex;
Slab slab;
uvec2 firstOuter;  // the row and the column
uvec2 endOuter;

// Returns whether the workgroup has any work.
bool findTile() {
  slabIndex = groupIndex();
  if (slabIndex >= p.teams.count) return false;
  uint inBand = peel(slabIndex, p.columnUnits);
  uint rowTile = peel(slabIndex, p.rowUnits);
  inBand += rowTile % kBand * p.columnUnits.extent;
  rowTile -= rowTile % kBand;
  const uint height = min(p.rowUnits.extent - rowTile, kBand);
  rowTile += inBand % height;

  firstOuter = uvec2(rowTile * kRows, inBand / height * kColumns);
  endOuter = uvec2(p.rows, p.columns);
  uint segment = 0;
  if (kGrouping == kGroupedRows) {
    // Each segment's tiles start at slot start / kRows + segment, which leaves room for a partial one.
    segment = findSegment(rowTile, kRows, 1);
    const uint start = segmentStart(segment);
    firstOuter.x = start + (rowTile - (start / kRows + segment)) * kRows;
    endOuter.x = segmentStart(segment + 1);
  }
  slab = findSlab(slabIndex, segment);
  return firstOuter.x < endOuter.x;
}

uint slabIn(const uint side) { return side == kA ? slab.inA : slab.inB; }

// Where the elements of one outer index start. Those past the edge repeat earlier ones, since their sums are never
// stored. `span` neighbours from there on are inside.
uint outerStart(const uint side, uint outer, const uint span) {
  return slabIn(side) + outerIn(side, min(firstOuter[side] + outer, endOuter[side] - span));
}

void finishElement(uint row, uint column, uvec2 product) {
  const uvec2 at = firstOuter + uvec2(row, column);
  if (all(lessThan(at, endOuter))) runEpilogue(slabIndex, at.x, at.y, product);
}
