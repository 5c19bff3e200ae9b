// Runs small kernels as the stages of one dispatch. Each is cut into the same number of parts, one for each workgroup.
#include "vulkan/gangs.h"

namespace scoria::vulkan {
namespace {

// As in stages.comp and programs.glsl.
enum Kind : uint8_t { kSort = 5, kBucket, kStore, kProgram };
constexpr size_t kMostStages = 12;
constexpr int64_t kMostPrograms = 6;
constexpr int64_t kMostRanked = 2048;
// A workgroup that takes more turns than this at one stage is slower than a dispatch for that stage alone.
constexpr int64_t kMostTurns = 10;
constexpr int64_t kComparisonsPerTurn = 128;

template <class Family>
const Family* as(const Kernel& kernel) {
  return std::get_if<Family>(&kernel.family);
}

// An integer fold of one element, such as the check of a lone token, only stores it.
bool runsSweep(const Kernel& kernel) {
  const auto* reduce = as<Reduce>(kernel);
  if (std::ranges::count(kernel.sweep.program.code, DType::F64, &Instruction::type) > 0) return false;
  return reduce != nullptr ? !isFloat(reduce->result.dtype) && kernel.sweep.shape.product() == 1
                           : kernel.is<Pointwise>();
}

// What a stage's parts divide among them.
int64_t itemsOf(const Kernel& kernel) {
  if (const auto* rowwise = as<Rowwise>(kernel)) return rowwise->input.layout.shape[0];
  if (const auto* sort = as<Sort>(kernel)) return sort->keys.layout.shape[0];
  if (const auto* attention = as<PagedAttention>(kernel)) return attention->keys.layout.shape.without(2).product();
  return kernel.is<Pointwise>() ? kernel.sweep.shape.product() : 1;
}

// Roughly, how many loads an invocation waits for in turn, if the kernel can be a stage at all.
std::optional<int64_t> turnsFor(const Kernel& kernel, int64_t items) {
  const auto toRank = [](int64_t rows, int64_t n) -> std::optional<int64_t> {
    if (rows * n > kMostRanked) return {};
    return ceilDiv(rows * n, kGroupSize) * ceilDiv(n, kComparisonsPerTurn);
  };
  if (runsSweep(kernel)) return ceilDiv(items, kGroupSize);
  if (const auto* rowwise = as<Rowwise>(kernel); rowwise != nullptr && rowwise->steady) {
    const int64_t n = rowwise->input.layout.shape[1], lanes = lanesForRow(n);
    return ceilDiv(items * lanes, kGroupSize) * ceilDiv(n, 4 * lanes);
  }
  if (const auto* sort = as<Sort>(kernel); sort != nullptr && sort->keys.dtype == DType::F32)
    return toRank(items, sort->keys.layout.shape[1]);
  if (const auto* bucket = as<Bucket>(kernel))
    return toRank(1, std::max(bucket->keys.layout.count(), bucket->offsets.layout.count()));
  if (kernel.is<PagedAttention>()) return 3 * items;
  return {};
}

// The bytes that a workgroup touches: those of the first, moved on by the pitch for each.
struct Piece {
  Range first;
  int64_t pitch = 0;
};

std::optional<Piece> pieceOf(const Operand& operand, int64_t parts) {
  Layout outer, inner = operand.layout;
  for (int axis = 0; parts > 1 && axis < inner.rank(); ++axis) {
    const int64_t taken = std::min(parts, inner.shape[axis]);
    if (taken == 0 || std::max(parts, inner.shape[axis]) % taken != 0) return {};
    parts /= taken;
    inner.shape[axis] /= taken;
    outer.shape.push(taken);
    outer.strides.push(inner.strides[axis] * inner.shape[axis]);
  }
  outer = outer.collapsed();
  if (parts > 1 || outer.rank() > 1 || operand.picks()) return {};
  const Range span = inner.span();
  return Piece{{operand.bytesOf(span.begin), operand.bytesOf(span.end)}, operand.bytesOf(outer.strides[0])};
}

struct Touch {
  const Operand* operand;
  std::optional<Piece> piece;  // absent if a workgroup may touch any of it
};

std::vector<Touch> touchesOf(const Kernel& kernel, int64_t parts) {
  std::vector<Touch> touches;
  const auto* rowwise = as<Rowwise>(kernel);
  if (const auto* attention = as<PagedAttention>(kernel)) {
    for (const Operand* rows : {&attention->keys, &attention->values}) touches.push_back({rows, pieceOf(*rows, parts)});
    for (const Operand* all : {&attention->keyPages, &attention->valuePages, &attention->spans, &attention->table})
      touches.push_back({all});
    return touches;
  }
  forEachOperand(kernel, [&](const Operand& operand) {
    const bool whole = rowwise != nullptr && (&operand == &rowwise->weight || &operand == &rowwise->bias);
    touches.push_back({&operand, whole ? std::nullopt : pieceOf(operand, parts)});
  });
  return touches;
}

bool meetWithinWorkgroups(const Touch& a, const Touch& b) {
  if (!conflict(*a.operand, *b.operand)) return true;
  if (!a.piece || !b.piece || a.piece->pitch != b.piece->pitch) return false;
  const Range &x = a.piece->first, &y = b.piece->first;
  return std::max(x.end, y.end) - std::min(x.begin, y.begin) <= a.piece->pitch;
}

bool divides(Gang gang, int64_t parts) {
  std::vector<Touch> earlier;
  for (const Kernel* kernel : gang) {
    const int64_t items = itemsOf(*kernel);
    if (items % parts != 0 || turnsFor(*kernel, items / parts).value_or(INT64_MAX) > kMostTurns) return false;
    if (parts == 1) continue;
    const std::vector<Touch> own = touchesOf(*kernel, parts);
    for (const Touch& touch : own) {
      if (!std::ranges::all_of(earlier, [&](const Touch& other) { return meetWithinWorkgroups(touch, other); }))
        return false;
    }
    earlier.insert(earlier.end(), own.begin(), own.end());
  }
  return true;
}

// A workgroup for each key head of each row if the gang writes to pages, or else one for all. Zero if neither will do.
int64_t partsOf(Gang gang) {
  if (gang.back()->is<PagedAttention>() && divides(gang, itemsOf(*gang.back()))) return itemsOf(*gang.back());
  return divides(gang, 1) ? 1 : 0;
}

// Stage in stages.comp.
struct Stage {
  uint32_t kind = 0;
  std::array<Operand, 4> operands;
  int64_t n = 0;
  std::array<int64_t, 4> details{};
};

Stage stageOf(const Kernel& kernel) {
  if (const auto* k = as<Rowwise>(kernel)) {
    const int64_t n = k->input.layout.shape[1];
    return {
        k->kind, {k->input, k->result, k->weight, k->bias}, n, {lanesForRow(n), std::bit_cast<uint32_t>(k->epsilon)}};
  }
  if (const auto* k = as<Sort>(kernel)) {
    return {
        kSort, {k->keys, k->result}, k->keys.layout.shape[1], {k->result.layout.shape[1], k->descending, k->nanFirst}};
  }
  if (const auto* k = as<Bucket>(kernel)) {
    return {
        kBucket, {k->keys, k->order, k->inverse, k->offsets}, k->keys.layout.count(), {k->offsets.layout.count() - 1}};
  }
  if (const auto* k = as<PagedAttention>(kernel)) {
    const Dims &keys = k->keys.layout.strides, &values = k->values.layout.strides;
    return {kStore, {k->keys, {}, k->values}, 0, {keys[0], keys[1], values[0], values[1]}};
  }
  return {kProgram};
}

// The programs of one shader have one rank.
Sweep sweepOf(const Kernel& kernel, int rank) {
  Sweep sweep = kernel.sweep;
  if (const auto* reduce = as<Reduce>(kernel)) {
    Operand result = reduce->result;
    result.layout = Layout::dense(sweep.shape, result.layout.offset);
    sweep.store(result, {&sweep.program, sweep.program.result});
  }
  sweep.shape = Dims::filled(rank - sweep.shape.size(), 1) + sweep.shape;
  for (Operand& operand : sweep.operands) operand.layout = operand.layout.broadcast(sweep.shape);
  return sweep;
}

}  // namespace

size_t stagesAt(Gang coming) {
  size_t length = 0;
  for (int64_t programs = 0; length < std::min(coming.size(), kMostStages);) {
    const Kernel& next = *coming[length];
    if (!turnsFor(next, 1) || (runsSweep(next) && ++programs > kMostPrograms)) break;
    ++length;
    if (next.is<PagedAttention>()) break;
  }
  while (length > 1 && partsOf(coming.first(length)) == 0) --length;
  return length;
}

void lowerStages(Lowering& lowering, Gang gang) {
  const auto* attention = as<PagedAttention>(*gang.back());
  const auto* lone = gang.size() == 1 ? as<Rowwise>(*gang[0]) : nullptr;
  const int64_t parts = lone != nullptr
                            ? ceilDiv(itemsOf(*gang[0]) * lanesForRow(lone->input.layout.shape[1]), kGroupSize)
                            : partsOf(gang);
  Dispatch& dispatch = lowering.add(Shader::Stages, 0);
  dispatch.groups = parts;
  putPages(dispatch, attention, Access::Write);
  dispatch.put(parts, gang.size());

  int rank = 1;
  uint32_t kinds = 0;
  bool packed = lowering.target.tuning.vectors;
  std::vector<std::pair<const Kernel*, size_t>> programs;  // and where their details go
  for (size_t i = 0; i < kMostStages; ++i) {
    const Stage stage = i < gang.size() ? stageOf(*gang[i]) : Stage{};
    const int64_t items = i < gang.size() ? itemsOf(*gang[i]) : 0;
    for (const Operand& operand : stage.operands) {
      dispatch.putAddress(operand, operand.access);
      if (operand) dispatch.work += 3 * operand.layout.count();
      if (operand && stage.kind < kSort) packed &= comesInPacks(operand.layout, 4);
    }
    dispatch.put(stage.kind, items, ceilDiv(items, parts), stage.n);
    if (stage.kind == kProgram) {
      programs.emplace_back(gang[i], dispatch.words.size());
      rank = std::max(rank, gang[i]->sweep.shape.size());
      dispatch.work += items * std::ssize(gang[i]->sweep.operands);
    }
    for (const int64_t detail : stage.details) dispatch.put(detail);
    if (items > 0) kinds |= 1U << stage.kind;
  }
  dispatch.specialize(rank, kinds, packed, attention != nullptr ? attention->keyPages.dtype : DType::F32);
  for (const auto& [kernel, details] : programs) {
    dispatch.words[details] = dispatch.programs;
    const uint32_t axes = dispatch.putSweep(sweepOf(*kernel, rank));
    dispatch.words[details + 1] = axes;
  }
  if (attention != nullptr) lowerAttending(lowering, *attention);
}

}  // namespace scoria::vulkan
