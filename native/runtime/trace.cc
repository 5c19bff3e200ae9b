#include "runtime/trace.h"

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

void countWrite(const std::shared_ptr<Storage>& storage) {
  Trace* trace = Trace::active;
  if (trace == nullptr || storage->trace != 0) {
    ++storage->version;
    return;
  }
  trace->hold(*storage);
  ++trace->writeCounts_[storage.get()];
}

uint64_t versionOf(const Storage& storage) {
  const Trace* trace = Trace::active;
  if (trace == nullptr || !trace->writeCounts_.contains(&storage)) return storage.version;
  return storage.version + trace->writeCounts_.at(&storage);
}

Tensor Trace::addInput(DType dtype, const Dims& shape, const Tensor& first, bool keepsLayout) {
  Tensor standIn = stream().empty(dtype, shape);
  if (keepsLayout) {
    standIn.layout = first.layout;
    standIn.layout.offset %= kInputAlignment / sizeOf(dtype);
    standIn.storage = std::make_shared<Storage>(engine_, standIn.layout.span().end * sizeOf(dtype), id_);
  } else if (first.isEncoded() && fitsDenseStandIn(first)) {
    standIn.storage = std::make_shared<Storage>(engine_, first.operand().bytesOf(first.count()), id_);
    standIn.storage->format = first.format();
  }
  return addSource(std::move(standIn), {Source::Input, first.detached(), inputs_++});
}

Tensor Trace::addSource(Tensor traced, Source source) {
  hold(*traced.storage);
  source.layout = traced.layout;
  sources_.emplace(traced.storage.get(), std::move(source));
  return traced;
}

int64_t Trace::inputOf(const Storage& storage) const {
  const auto found = sources_.find(&storage);
  return found != sources_.end() && found->second.kind == Source::Input ? found->second.index : -1;
}

void Trace::noteReshapeByCopy(const Tensor& source, const Tensor& copy) {
  if (followed_.contains(source.storage)) followed_.insert(copy.storage);
}

bool Trace::reliesOnLayouts() const {
  return viewed_ || std::ranges::any_of(followed_, [](const auto& storage) { return storage->version != 0; });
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
  forEachOperand(kernel, [&](const Operand& operand) {
    hold(static_cast<Storage&>(*operand.buffer));
    if (operand.writes()) blank_[operand.buffer] = false;
  });
  steps_.push_back({.kernel = std::move(kernel), .label = std::move(label), .phase = phase_});
}

void Trace::addCheck(const Tensor& code) {
  Stream own = stream();
  own.label = "Check";
  if (!fault_) {
    // A run looks at it between its segments, so it is cleared first of all.
    fault_ = own.full(DType::I64, {}, 0);
    std::rotate(steps_.begin(), steps_.end() - 1, steps_.end());
  }
  Sweep sweep;
  sweep.store(fault_.operand(), max(sweep.load(fault_.operand()), sweep.load(code.operand())));
  own.launch(std::move(sweep));
}

std::optional<bool> Trace::leftBlank(const Storage& storage) const {
  const auto found = blank_.find(&storage);
  return found == blank_.end() ? std::nullopt : std::optional(found->second);
}

void Trace::recordHostStep(std::vector<Operand> operands, bool lends) {
  record({Pointwise{}, {.operands = std::move(operands)}}, lends ? "Control" : "HostStep");
  steps_.back().onHost = true;
  steps_.back().lends = lends;
}

}  // namespace scoria
