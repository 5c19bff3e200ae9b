#version 460
#extension GL_GOOGLE_include_directive : require
#include "common.glsl"
#include "float.glsl"
#include "attention.glsl"

// An invocation adds up the parts of one element. Parts of the forward pass come with statistics, which say how much
// each one counts.
PARAMETERS {
  View target;
  uint64_t partials;  // dense [parts, batch, time, head, width]
  uint64_t partialStatistics;
  uint64_t statistics;
  Divisor width;
  Divisor heads;
  Divisor times;
  uint rows;
  uint parts;
};

vec2 statisticsOf(uint part, uint row) { return loadStatistics(p.partialStatistics + 8ul * part * p.rows, row); }

void main() {
  const uint element = invocationIndex();
  if (element >= p.rows * p.width.extent) return;
  uint row = element;
  const uint column = peel(row, p.width);

  const bool weighs = p.statistics != 0;
  const uint parts = p.parts;
  float peak = kNoPeak;
  for (uint part = 0; weighs && part < parts; ++part) peak = max(peak, statisticsOf(part, row).x);
  float sum = 0.0;
  float total = 0.0;
  for (uint part = 0; part < parts; ++part) {
    float share = 1.0;
    if (weighs) {
      const vec2 statistics = statisticsOf(part, row);
      share = decay(statistics.x - peak);
      total += share * statistics.y;
    }
    sum += share * loadFloat(p.partials + 4ul * part * p.rows * p.width.extent, element);
  }
  if (weighs) sum *= inverseOrZero(total);
  if (weighs && column == 0) storeStatistics(p.statistics, row, vec2(peak, total));

  uint offset = column + peel(row, p.heads) * p.target.headStride;
  offset += peel(row, p.times) * p.target.timeStride;
  storeFloat(p.target.address, offset + row * p.target.batchStride, sum);
}
