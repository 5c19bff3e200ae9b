#version 460
#extension GL_GOOGLE_include_directive : require
#include "common.glsl"
#include "arithmetic.glsl"

// Level 0 is the updates, sorted by index. Entry i of each higher level folds those entries of block i of the level
// below that have the same index as the block's first. The first update for an index then reaches all the others by
// finishing its block at each level. An invocation takes one column of one entry.
PARAMETERS {
  uint64_t target;
  uint64_t indices;
  uint64_t updates;
  uint64_t order;
  uint64_t folds;  // the levels above 0, one after another
  Divisor width;
  uint targetRows;
  uint updateRows;
  uint count;
  uint level;  // the level to build, or 0 to update the target
};

layout(constant_id = 0) const uint kType = 0;
layout(constant_id = 1) const uint kCombiner = 0;

const uint kBlockBits = 6;
const uint kBlockMask = (1 << kBlockBits) - 1;

uint column;

uint entriesAt(uint level) { return ((p.updateRows - 1) >> (level * kBlockBits)) + 1; }
uint indexAt(uint position) { return loadWord(p.indices, loadWord(p.order, position)); }

uint firstRowOf(uint level) {
  uint row = 0;
  for (uint below = 1; below < level; ++below) row += entriesAt(below);
  return row;
}

uvec2 loadEntry(uint level, uint firstRow, uint entry) {
  if (level == 0) return loadElement(kType, p.updates, loadWord(p.order, entry) * p.width.extent + column);
  return loadElement(computeType(kType), p.folds, (firstRow + entry) * p.width.extent + column);
}

// Folds from an entry to the end of its block. Returns whether the index may go on in the next block.
bool finishBlock(uint level, inout uint entry, uint index, inout uvec2 total) {
  const uint firstRow = firstRowOf(level);
  const uint entries = entriesAt(level);
  do {
    if (entry >= entries || indexAt(entry << (level * kBlockBits)) != index) return false;
    total = combine(kCombiner, computeType(kType), total, loadEntry(level, firstRow, entry));
    ++entry;
  } while ((entry & kBlockMask) != 0);
  return entry < entries;
}

void main() {
  uint entry = invocationIndex();
  if (entry >= p.count) return;
  column = peel(entry, p.width);
  const uint position = entry << (p.level * kBlockBits);
  const uint index = indexAt(position);
  if (index >= p.targetRows) return;
  const bool continues = position > 0 && indexAt(position - 1) == index;

  if (p.level > 0) {
    if (!continues) return;
    uint below = entry << kBlockBits;
    uvec2 total = loadEntry(p.level - 1, firstRowOf(p.level - 1), below++);
    finishBlock(p.level - 1, below, index, total);
    storeElement(computeType(kType), p.folds, (firstRowOf(p.level) + entry) * p.width.extent + column, total);
  } else if (!continues) {
    const uint at = index * p.width.extent + column;
    uvec2 total = loadElement(kType, p.target, at);
    for (uint level = 0; finishBlock(level, entry, index, total); ++level) entry >>= kBlockBits;
    storeElement(kType, p.target, at, total);
  }
}
