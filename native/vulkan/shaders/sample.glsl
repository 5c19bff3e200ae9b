// What the two passes of sampling share. A row is cut into chunks, each of which a team of 32 lanes reads.
#include "float.glsl"
#include "element.glsl"

const uint kChunk = 512;
const uint kChunkLanes = 32;

// Rises as the logit falls. NaN comes first, and the two zeros are equal.
uint keyOf(float logit) { return isNaN(logit) ? 0 : uint(rankOf(logit)) ^ ~kSignBit; }

float logitOf(uint key) {
  const int rank = int(key ^ ~kSignBit);
  return key == 0 ? notANumber() : withSign(uint(abs(rank)), rank < 0 ? kSignBit : 0);
}
