// Turns a traced tensor into state that lasts.
#include "runtime/trace.h"

namespace scoria {

void Trace::keep(Storage& storage) {
  if (storage.trace != id_ || inputOf(storage) >= 0) return;
  const auto source = sources_.find(&storage);
  hold(storage);

  std::unordered_set<const Buffer*> needed{&storage};
  std::unordered_set<const Buffer*> written;
  std::vector<const Step*> steps;
  for (auto step = steps_.rbegin(); step != steps_.rend(); ++step) {
    bool contributes = false;
    forEachOperand(step->kernel, [&](const Operand& o) { contributes |= o.writes() && needed.contains(o.buffer); });
    if (!contributes) continue;
    require(!step->onHost, Status::Argument,
            "a tensor that is kept during a trace cannot depend on a collective or a ShardMap: return it instead");
    steps.push_back(&*step);
    forEachOperand(step->kernel, [&](const Operand& o) {
      needed.insert(o.buffer);
      if (o.writes()) written.insert(o.buffer);
    });
  }

  // Those kernels run on copies, since their effects on other tensors belong to the plan's runs.
  Stream eager = stream().eager();
  std::unordered_map<const Buffer*, std::shared_ptr<Storage>> copies;
  for (const Buffer* buffer : needed) {
    const std::shared_ptr<Storage>& original = held_.at(buffer);
    std::shared_ptr<Storage>& copy = copies[buffer] = original;
    if (original->trace == 0 && !written.contains(buffer)) continue;
    if (original->format != Format::Dense) {
      copy = sources_.at(buffer).value.storage;
      continue;
    }
    copy = std::make_shared<Storage>(engine_, buffer->bytes);
    if (original->trace == 0) {
      eager.copy(wholeOf(copy, buffer->bytes), wholeOf(original, buffer->bytes));
    } else if (const auto found = sources_.find(buffer); found != sources_.end()) {
      const auto& [kind, value, index, layout] = found->second;
      if (value) eager.copy({copy, value.dtype, layout}, value);
      else eager.fill(wholeOf(copy, buffer->bytes), 0);
      if (kind == Source::Seed) seeds_[index].initialiser = true;
    }
  }
  for (auto step = steps.rbegin(); step != steps.rend(); ++step) {
    Kernel kernel = (*step)->kernel;
    forEachOperand(kernel, [&](Operand& operand) { operand.buffer = copies.at(operand.buffer).get(); });
    eager.label = (*step)->label.c_str();
    eager.launch(std::move(kernel));
  }

  // The kernels recorded so far move to a twin, so that no run initialises the state again.
  const auto twin = std::make_shared<Storage>(engine_, storage.bytes, id_);
  hold(*twin);
  if (source != sources_.end()) {
    auto entry = sources_.extract(source);
    entry.key() = twin.get();
    sources_.insert(std::move(entry));
  }
  for (Step& step : steps_) {
    forEachOperand(step.kernel, [&](Operand& operand) {
      if (operand.buffer == &storage) operand.buffer = twin.get();
    });
  }
  Storage& value = *copies.at(&storage);
  std::swap(static_cast<Buffer&>(storage), static_cast<Buffer&>(value));
  value.trace = id_;
  storage.trace = 0;
}

}  // namespace scoria
