// Texts that lie end to end in a row, under a mask that keeps them apart. Each is attended as if it were alone, which
// skips the hidden pairs, and gives it the same bits wherever it lies.
#include "cpu/attention_block.h"
#include "cpu/simd/layer_loops.h"

namespace scoria::cpu {
namespace {

// Threads share a text only by its heads. Longer ones lose little by the general method.
constexpr int64_t kLongestText = 1024;

bool isShortText(const Heads& heads) {
  const Attention& a = heads.family;
  const bool plain = !a.causal && a.window == 0 && a.softCap == 0 && !a.mask && !a.bias && !a.sinks;
  return plain && heads.queries == heads.keys && heads.keys <= kLongestShortText && a.keys.dtype == DType::F32 &&
         heads.width % kShortTextUnit == 0 && heads.valueWidth % kShortTextUnit == 0;
}

// Pairs number the batches and their key heads.
void attendShort(const Simd& simd, const Heads& heads, Range pairs, Workspace& space) {
  const Attention& a = heads.family;
  const LayerLoops& loops = *simd.layers;
  auto* room = space.take<float>(kShortTextQueries * (heads.keys + heads.width));
  for (int64_t pair = pairs.begin; pair < pairs.end; ++pair) {
    const int64_t batch = pair / heads.keyHeads, first = pair % heads.keyHeads * heads.group;
    for (int64_t head = first; head < first + heads.group; ++head) {
      loops.attend({Heads::rowsOf(a.queries, batch, head), heads.rowsOf(a.keys, pair), heads.rowsOf(a.values, pair),
                    Heads::rowsOf(a.result, batch, head), a.scale, room});
    }
  }
}

void attendHeads(const Heads& heads, Range pairs, Workspace& space) {
  const int64_t span = std::clamp<int64_t>(kMostBlockRows / heads.group, 1, heads.queries);
  QueryBlock block(heads, span * heads.group, space);
  for (int64_t pair = pairs.begin; pair < pairs.end; ++pair) {
    for (int64_t first = 0; first < heads.queries; first += span) {
      const Range queries{first, std::min(first + span, heads.queries)}, keys = heads.reachOf(queries);
      block.open(pair, queries);
      block.startResults();
      for (int64_t segment = keys.begin / kSegment; segment * kSegment < keys.end; ++segment) {
        const bool last = (segment + 1) * kSegment >= keys.end;
        block.meet(segment, nullptr,
                   !last                  ? Stop{pair, segment + 1}
                   : pair + 1 < pairs.end ? Stop{pair + 1, 0, {0, span}}
                                          : Stop{});
      }
      block.finishResults();
    }
  }
}

}  // namespace

std::vector<Text> textsUnderMask(const Heads& heads, int64_t longest) {
  const Operand& mask = heads.family.mask;
  if (!mask || heads.queries != heads.keys || heads.keys < 2 || heads.scoring.maskStride != 1) return {};
  const Dims& strides = mask.layout.strides;
  if (strides[1] != 0 && mask.layout.shape[1] > 1) return {};
  std::vector<Text> texts;
  for (int64_t batch = 0; batch < heads.batches; ++batch) {
    const auto rowOf = [&](int64_t query) {
      return dataOf<const uint8_t>(mask) + batch * strides[0] + query * strides[2];
    };
    for (int64_t start = 0; start < heads.queries; start = texts.back().rows.end) {
      const Range seen = heads.loops.trim(rowOf(start), {0, heads.keys});
      if (lengthOf(seen) > longest) return {};
      if (seen.begin != start || lengthOf(seen) < 1 || std::memchr(rowOf(start) + start, 0, lengthOf(seen)) != nullptr)
        return {};
      for (int64_t query = start + 1; query < seen.end; ++query) {
        if (std::memcmp(rowOf(query), rowOf(start), heads.keys) != 0) return {};
      }
      texts.push_back({batch, seen});
    }
  }
  return texts;
}

Attention alone(Attention family, const Text& text) {
  const auto cut = [&](Operand& operand, std::initializer_list<int> axes) {
    operand.layout = operand.layout.narrowed(0, text.batch, 1);
    for (const int axis : axes) operand.layout = operand.layout.narrowed(axis, text.rows.begin, lengthOf(text.rows));
  };
  for (Operand* rows : {&family.queries, &family.keys, &family.values, &family.result, &family.upstream,
                        &family.queryGradient, &family.keyGradient, &family.valueGradient}) {
    if (*rows) cut(*rows, {1});
  }
  if (family.bias) cut(family.bias, {2, 3});
  family.mask = {};
  return family;
}

bool attendTextsApart(const Machine& machine, const Heads& heads) {
  if (isShortText(heads)) {
    const int64_t cost = heads.group * heads.keys * heads.keys * (heads.width + heads.valueWidth) / 16;
    machine.pool.forRanges(heads.batches * heads.keyHeads, cost, [&](int64_t begin, int64_t end, Workspace& space) {
      attendShort(machine.simd, heads, {begin, end}, space);
    });
    return true;
  }
  const std::vector<Text> texts = textsUnderMask(heads, kLongestText);
  if (texts.empty()) return false;
  const int64_t threads = machine.pool.threads();
  const int64_t cuts = threads == 1 ? 1 : std::min(heads.keyHeads, 2 * threads);
  machine.pool.forEach(std::ssize(texts) * cuts, [&](int64_t i, Workspace& space) {
    const Attention own = alone(heads.family, texts[i / cuts]);
    const Heads text(machine.simd, own);
    const Range pairs{heads.keyHeads * (i % cuts) / cuts, heads.keyHeads * (i % cuts + 1) / cuts};
    if (isShortText(text)) attendShort(machine.simd, text, pairs, space);
    else attendHeads(text, pairs, space);
  });
  return true;
}

}  // namespace scoria::cpu
