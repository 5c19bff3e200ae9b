// Shares attention's gradient among threads: by key heads, by the texts of a row, and where those are few, by the query
// heads of each key head. Only shapes and the mask decide that, since the last changes the order of the keys' sums.
#include "cpu/attention_heads.h"

namespace scoria::cpu {
namespace {

bool splitsGroups(const Heads& heads, int64_t longestText) {
  constexpr int64_t kShortestText = 256, kEnoughTasks = 16;
  return heads.group > 1 && !heads.family.sinks && longestText >= kShortestText &&
         heads.batches * heads.keyHeads * heads.keys < kEnoughTasks * longestText;
}

// The kernel of each key head's query head of that number. All but the first have gradients of their own for the keys
// and then the values, among the partials.
Attention memberOfGroups(const Heads& heads, int64_t member, Buffer& partials) {
  Attention family = heads.family;
  const auto thin = [&](Operand& operand, int axis) {
    if (!operand) return;
    operand.layout.offset += member * operand.layout.strides[axis];
    operand.layout.strides[axis] *= heads.group;
    operand.layout.shape[axis] = heads.keyHeads;
  };
  for (Operand* rows : {&family.queries, &family.upstream, &family.queryGradient}) thin(*rows, 2);
  for (Operand* pairs : {&family.mask, &family.bias}) thin(*pairs, 1);
  if (member == 0) return family;
  int64_t offset = (member - 1) * (family.keyGradient.layout.count() + family.valueGradient.layout.count());
  for (Operand* gradient : {&family.keyGradient, &family.valueGradient}) {
    gradient->buffer = &partials;
    gradient->layout = Layout::dense(gradient->layout.shape, offset);
    offset += gradient->layout.count();
  }
  return family;
}

void addMembers(const Machine& machine, const std::vector<Attention>& members, Operand Attention::*gradient) {
  for (size_t member = 1; member < members.size(); ++member) {
    const Operand& total = members[0].*gradient;
    Kernel adding{Pointwise{}, {total.layout.shape}};
    Sweep& sweep = adding.sweep;
    const Expr sum = sweep.load(total);
    sweep.store(total, sum + sweep.load(members[member].*gradient));
    sweep.coalesce();
    run(machine, adding, Pointwise{});
  }
}

}  // namespace

void runAttentionGradient(const Machine& machine, const Heads& heads) {
  std::vector<Text> texts = textsUnderMask(heads, heads.keys);
  std::ranges::stable_sort(texts, std::greater(), [](const Text& text) { return lengthOf(text.rows); });
  const int64_t count = splitsGroups(heads, texts.empty() ? heads.keys : lengthOf(texts[0].rows)) ? heads.group : 1;
  if (count == 1 && texts.empty()) {
    const int64_t cost = std::min<int64_t>((heads.queries + heads.width) * heads.keys, 1 << 20);
    return machine.pool.forRanges(heads.batches * heads.keyHeads, cost,
                                  [&](int64_t begin, int64_t end, Workspace& space) {
                                    pullKeyHeads(machine.simd, heads, {begin, end}, space);
                                  });
  }

  const int64_t elements = heads.family.keyGradient.layout.count() + heads.family.valueGradient.layout.count();
  Lease partials(machine.scratch, (count - 1) * elements * sizeOf(DType::F32));
  std::vector<Attention> members(count, heads.family);
  for (int64_t i = 0; count > 1 && i < count; ++i) members[i] = memberOfGroups(heads, i, partials);
  const int64_t pairs = (texts.empty() ? heads.batches : static_cast<int64_t>(texts.size())) * heads.keyHeads;
  machine.pool.forEach(pairs * count, [&](int64_t i, Workspace& space) {
    const Attention& member = members[i % count];
    const Attention own = texts.empty() ? member : alone(member, texts[i / count / heads.keyHeads]);
    const int64_t pair = texts.empty() ? i / count : i / count % heads.keyHeads;
    pullKeyHeads(machine.simd, Heads(machine.simd, own), {pair, pair + 1}, space);
  });
  addMembers(machine, members, &Attention::keyGradient);
  addMembers(machine, members, &Attention::valueGradient);
}

}  // namespace scoria::cpu
