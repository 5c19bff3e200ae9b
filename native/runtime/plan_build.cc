// Turns a trace into a plan.
#include "runtime/arena.h"
#include "runtime/fuse.h"
#include "runtime/plan.h"
#include "runtime/plan_instance.h"

namespace scoria {

Plan::Plan(Trace& trace, Tensors results) : engine_(trace.engine_), inputs_(trace.inputs_), seeds_(trace.seeds_) {
  if (trace.fault_) {
    checks_ = true;
    results.push_back(trace.fault_);
  }
  for (Step& step : trace.steps_) {
    if (auto* gemm = std::get_if<Gemm>(&step.kernel.family)) gemm->steady = trace.steady;
    if (auto* reduce = std::get_if<Reduce>(&step.kernel.family)) reduce->steady = trace.steady;
    if (auto* rowwise = std::get_if<Rowwise>(&step.kernel.family))
      rowwise->steady = trace.steady && rowwise->kind != Rowwise::RMSNormGradient;
  }
  BufferSet lasting = settleSources(trace, results);
  fuseSegments(std::move(trace.steps_), std::move(lasting));
  // A gang needs a pipeline of its own, which only a model that runs for long repays.
  if (trace.steady) formGangs();
  assignSlots(trace, results);
  findWrites(trace);
  cutSegments();
}

Plan::~Plan() = default;

// Adds the copies that keep runs apart, and returns the buffers that outlive a run.
BufferSet Plan::settleSources(Trace& trace, Tensors& results) {
  Stream stream = trace.stream();
  BufferSet lasting;
  for (Tensor& result : results) {
    stream.checkUsable(result);
    // Results belong to the caller, so none may be memory that a later run uses.
    if (!trace.makes(*result.storage)) result = stream.clone(result);
    trace.hold(*result.storage);
    lasting.insert(result.storage.get());
  }

  BufferSet written;
  for (const Step& step : trace.steps_) {
    forEachOperand(step.kernel, [&](const Operand& operand) {
      if (operand.writes()) written.insert(operand.buffer);
    });
  }
  // A constant that the function overwrites starts afresh on each run.
  const auto recorded = std::ssize(trace.steps_);
  std::erase_if(trace.sources_, [&](const auto& entry) {
    const auto& [buffer, source] = entry;
    if (source.kind != Source::Constant || !written.contains(buffer)) return false;
    stream.copy({trace.held_.at(buffer), source.value.dtype, source.value.layout}, source.value);
    return true;
  });
  std::rotate(trace.steps_.begin(), trace.steps_.begin() + recorded, trace.steps_.end());

  for (const auto& [buffer, storage] : trace.held_) {
    if (!trace.makes(*storage)) lasting.insert(buffer);
  }
  return lasting;
}

// The last segment goes first, so that each knows what the later ones still read.
void Plan::fuseSegments(std::vector<Step> steps, BufferSet lasting) {
  const auto place = [&](Step& step) {
    forEachOperand(step.kernel, [&](const Operand& operand) {
      if (operand.reads()) lasting.insert(operand.buffer);
    });
    steps_.push_back(std::move(step));
  };
  while (true) {
    const auto begin = std::find_if(steps.rbegin(), steps.rend(), [](const Step& step) { return step.onHost; }).base();
    std::vector<Step> fused =
        fuse({std::make_move_iterator(begin), std::make_move_iterator(steps.end())}, lasting, *engine_->backend);
    if (steps_.empty()) steps_.reserve(fused.size());
    std::for_each(fused.rbegin(), fused.rend(), place);
    steps.erase(begin, steps.end());
    if (steps.empty()) break;
    place(steps.back());
    steps.pop_back();
  }
  std::ranges::reverse(steps_);
}

void Plan::formGangs() {
  std::vector<const Kernel*> kernels;
  kernels.reserve(steps_.size());
  for (const Step& step : steps_) kernels.push_back(step.onHost ? nullptr : &step.kernel);
  for (auto next = kernels.begin(), end = next; next < kernels.end(); ++next) {
    if (end <= next) end = std::find(next, kernels.end(), nullptr);
    if (next == end) continue;
    int& companions = steps_[next - kernels.begin()].kernel.companions;
    companions = static_cast<int>(engine_->backend->gangAt({next, end})) - 1;
    next += companions;
  }
}

void Plan::assignSlots(const Trace& trace, const Tensors& results) {
  std::unordered_map<const Buffer*, int> slotOf;
  std::vector<Lifetime> lifetimes;
  std::vector<int> planned;  // for each slot, its lifetime or -1
  std::vector<bool> seedUsed(seeds_.size());
  const int64_t seedBytes = roundUp(std::ssize(seeds_) * kSeedBytes, 64);

  const auto slotFor = [&](const Buffer* buffer, Slot::Kind kind, int step) {
    const auto [entry, added] = slotOf.try_emplace(buffer, static_cast<int>(slots_.size()));
    if (!added) return entry->second;
    Slot slot{.kind = kind, .bytes = buffer->bytes};
    planned.push_back(-1);
    const auto source = trace.sources_.find(buffer);
    if (const auto& storage = trace.held_.at(buffer); storage->trace == 0) {
      slot = {.kind = Slot::Shared, .storage = storage};
    } else if (source == trace.sources_.end()) {
      if (kind == Slot::Arena) {
        planned.back() = static_cast<int>(lifetimes.size());
        lifetimes.push_back({buffer->bytes, step, step});
      }
    } else if (source->second.kind == Source::Constant) {
      slot = {.kind = Slot::Shared, .storage = source->second.value.storage};
    } else if (source->second.kind == Source::Input) {
      slot.kind = Slot::Input;
      inputs_[source->second.index].slot = entry->second;
    } else {
      slot.offset = source->second.index * kSeedBytes;
      seedUsed[source->second.index] = true;
    }
    slots_.push_back(std::move(slot));
    return entry->second;
  };

  std::vector<size_t> firstResult;  // for each slot
  for (const Tensor& result : results) {
    const int slot = slotFor(result.storage.get(), Slot::Result, 0);
    firstResult.resize(slots_.size(), results_.size());
    results_.push_back({slot, result.dtype, result.layout, firstResult[slot]});
  }
  for (int step = 0, lastOfGang = 0; step < std::ssize(steps_); ++step) {
    lastOfGang = std::max(lastOfGang, step + steps_[step].kernel.companions);
    forEachOperand(steps_[step].kernel, [&](const Operand& operand) {
      const int slot = slotFor(operand.buffer, Slot::Arena, step);
      slots_[slot].written |= operand.writes();
      if (planned[slot] >= 0) lifetimes[planned[slot]].last = lastOfGang;
    });
  }

  for (const auto& [buffer, blank] : trace.blank_) {
    if (blank && slotOf.contains(buffer)) slots_[slotOf.at(buffer)].blank = true;
  }

  arenaBytes_ = seedBytes + planArena(lifetimes);
  for (size_t slot = 0; slot < slots_.size(); ++slot) {
    if (planned[slot] >= 0) slots_[slot].offset = seedBytes + lifetimes[planned[slot]].offset;
  }
  for (size_t seed = 0; seed < seeds_.size(); ++seed) seeds_[seed].initialiser &= !seedUsed[seed];
  names_.resize(slots_.size());
  for (Step& step : steps_) {
    forEachOperand(step.kernel, [&](Operand& operand) { operand.buffer = &names_[slotOf.at(operand.buffer)]; });
  }
}

std::string Plan::describe() const {
  std::string lines = text(arenaBytes_, "\n");
  for (const Step& step : steps_) {
    lines += (step.onHost ? "host\t[]\t" + step.label : scoria::describe(step.kernel, step.label)) + "\n";
  }
  return lines;
}

}  // namespace scoria
