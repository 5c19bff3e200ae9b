#include "runtime/trace.h"

#include <unordered_set>

namespace scoria {
namespace {

std::atomic<uint64_t> lastTraceId = 0;

}  // namespace

Tensor wholeOf(const std::shared_ptr<Storage>& storage, int64_t bytes) {
  const DType dtype = bytes % 8 == 0   ? DType::U64
                      : bytes % 4 == 0 ? DType::U32
                      : bytes % 2 == 0 ? DType::U16
                                       : DType::U8;
  return {storage, dtype, Layout::dense({bytes / sizeOf(dtype)})};
}

Trace::Trace(std::shared_ptr<Engine> engine) : engine_(std::move(engine)), id_(++lastTraceId) {}

Tensor Trace::addInput(DType dtype, const Dims& shape, const Tensor& first) {
  return addSource(stream().empty(dtype, shape), {Source::Input, first.detached(), inputs_++});
}

Tensor Trace::addSource(Tensor traced, const Source& source) {
  hold(*traced.storage);
  sources_.emplace(traced.storage.get(), source);
  return traced;
}

Tensor Trace::addSeed(Tensor traced, uint64_t seed) {
  // The first run will draw this same seed, unless another goroutine draws in between.
  const std::array<uint64_t, 2> words{
      seed != 0 ? seed : SeedSequence::seedAfter(engine_->seeds.state(), implicitSeeds_++), 0};
  const Tensor first = stream().eager().upload(DType::U64, {2}, words.data(), sizeof words);
  seeds_.push_back({seed});
  return addSource(std::move(traced), {Source::Seed, first, std::ssize(seeds_) - 1});
}

void Trace::record(Kernel kernel, std::string label) {
  forEachOperand(kernel, [&](const Operand& operand) { hold(static_cast<Storage&>(*operand.buffer)); });
  steps_.push_back({std::move(kernel), std::move(label)});
}

void Trace::recordHostStep(std::vector<Operand> operands) {
  record({Pointwise{}, {.operands = std::move(operands)}}, "HostStep");
  steps_.back().onHost = true;
}

void Trace::keep(Storage& storage) {
  const auto source = sources_.find(&storage);
  if (storage.trace != id_ || (source != sources_.end() && source->second.kind == Source::Input)) return;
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
    copy = std::make_shared<Storage>(engine_, buffer->bytes);
    if (original->trace == 0) {
      eager.copy(wholeOf(copy, buffer->bytes), wholeOf(original, buffer->bytes));
    } else if (const auto found = sources_.find(buffer); found != sources_.end()) {
      const auto& [kind, value, index] = found->second;
      if (value) eager.copy({copy, value.dtype, Layout::dense(value.shape())}, value);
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
