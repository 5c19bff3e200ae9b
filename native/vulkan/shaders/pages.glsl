// A cache of pages, and where a pass's rows lie in it. No content of the spans or the table can lead outside it.
struct Pages {
  uint64_t keys;    // [page, head, width, kPageTokens]
  uint64_t values;  // [page, head, kPageTokens, width]
  uint64_t spans;
  uint64_t table;
  uint count;
  uint spanCount;
  uint tableWidth;
  uint heads;
  uint keyWidth;
  uint valueWidth;
};

const uint kPageTokens = 32;
const uint kNoSpan = ~0u;

// A row's span, and its position in that span's text.
shared uvec2 places[16];

// Fills the first `count` places, so many for each row.
void findPlaces(Pages pages, uint firstRow, uint perRow, uint count) {
  if (gl_LocalInvocationIndex < 16) places[gl_LocalInvocationIndex] = uvec2(kNoSpan, 0);
  barrier();
  for (uint span = gl_LocalInvocationIndex; span < pages.spanCount; span += kGroupSize) {
    const uint first = loadWord(pages.spans, 3 * span);
    const uint rows = loadWord(pages.spans, 3 * span + 1);
    const uint end = loadWord(pages.spans, 3 * span + 2);
    const bool fits = rows <= end && end <= pages.tableWidth * kPageTokens;
    for (uint i = 0; i < (fits ? count : 0); ++i) {
      const uint inSpan = firstRow + i / perRow - first;
      if (inSpan < rows) places[i] = uvec2(span, end - rows + inSpan);
    }
  }
  barrier();
}

uint pageOf(Pages pages, uint span, uint position) {
  return loadWord(pages.table, span * pages.tableWidth + position / kPageTokens);
}
