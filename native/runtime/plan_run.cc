// Replays a plan.
#include "runtime/plan_run.h"

namespace scoria {
namespace {

bool canBindDirectly(const Tensor& input, const Layout& standIn) {
  if (!standIn.isDense() || (input.isEncoded() && fitsDenseStandIn(input))) return true;
  return input.layout.isDense() && !input.isEncoded() && input.operand().address() % kInputAlignment == 0;
}

// Those bytes of a storage, as elements that any device can copy.
Tensor stretchOf(const std::shared_ptr<Storage>& storage, const Range& bytes) {
  Tensor stretch = wholeOf(storage, bytes.begin | bytes.end);
  stretch.layout =
      Layout::dense({(bytes.end - bytes.begin) / sizeOf(stretch.dtype)}, bytes.begin / sizeOf(stretch.dtype));
  return stretch;
}

}  // namespace

Plan::Run::Run(std::shared_ptr<Plan> plan, Tensors inputs, uint64_t round, Cancel cancel, bool cancellable)
    : plan_(std::move(plan)),
      inputs_(std::move(inputs)),
      round_(round),
      cancellable_(cancellable),
      timed_(plan_->engine_->profile.isOn()),
      turn_(writtenStorages(), cancel),
      instance_(*plan_, cancel),
      stream_(plan_->engine_, nullptr),
      bound_(plan_->inputs_.size()) {
  cancel.check();
  instance_->scratch.overdraws = false;
  for (size_t i = 0; i < bound_.size(); ++i) {
    if (!plan_->usesInput(i)) continue;
    const Input& input = plan_->inputs_[i];
    require(inputs_.at(i).shape() == input.layout.shape, Status::Internal, "an input does not fit the plan");
    const Tensor& bound = bind(i);
    instance_->buffers[input.slot].address = bound.operand().address() - input.layout.offset * sizeOf(bound.dtype);
  }
  bindResults();
  if (!timed_ && instance_->replays.empty()) prepare();
}

Plan::Run::~Run() {
  if (finished_) return;
  if (hasTakenEffect()) {
    countWrites();
    return;
  }
  plan_->engine_->seeds.giveBack(stateBeforeSeeds_, seedsDrawn_);
  if (first_) plan_->hasRun_ = false;
  try {
    for (const auto& [place, values] : saved_) {
      const bool blank = place.storage->blank;
      stream_.copy(place, values);
      place.storage->blank = blank;
    }
  } catch (const std::exception&) {
    // The device is lost, which later calls report.
    countWrites();
  }
}

std::vector<Storage*> Plan::Run::writtenStorages() const {
  std::vector<Storage*> written;
  for (const Write& write : plan_->writes_) {
    if (Storage* storage = plan_->slots_[write.slot].storage.get()) written.push_back(storage);
  }
  for (size_t i = 0; i < plan_->inputs_.size(); ++i) {
    if (plan_->writesInput(i)) written.push_back(inputs_.at(i).storage.get());
  }
  return written;
}

const Tensor& Plan::Run::bind(size_t input) {
  if (bound_.at(input)) return bound_[input];
  const Tensor& given = inputs_.at(input);
  require(static_cast<bool>(given), Status::Internal, "an input is missing");
  return bound_[input] = canBindDirectly(given, plan_->inputs_[input].layout) ? given : stream_.clone(given);
}

Tensor Plan::Run::locate(size_t input, const Tensor& traced) {
  Tensor found = bind(input).viewed(traced.layout);
  found.layout.offset += bind(input).layout.offset - plan_->inputs_[input].layout.offset;
  return found;
}

void Plan::Run::bindResults() {
  results_.reserve(plan_->results_.size());
  for (const Result& result : plan_->results_) {
    auto storage = result.first < results_.size()
                       ? results_[result.first].storage
                       : std::make_shared<Storage>(plan_->engine_, plan_->slots_[result.slot].bytes);
    instance_->buffers[result.slot].address = storage->address;
    results_.push_back({std::move(storage), result.dtype, result.layout});
  }
}

void Plan::Run::prepare() {
  std::vector<std::unique_ptr<Replay>> replays;
  for (const Segment& segment : plan_->segments_) {
    const auto kernels = std::span(instance_->kernels).subspan(segment.begin, segment.end - segment.begin);
    replays.push_back(kernels.empty() ? nullptr : plan_->engine_->backend->prepare(kernels, instance_->scratch));
  }
  instance_->replays = std::move(replays);
}

void Plan::Run::drawSeeds() {
  const std::vector<TracedSeed>& seeds = plan_->seeds_;
  if (seeds.empty()) return;
  first_ = !plan_->hasRun_.exchange(true);
  const auto draws = [&](const TracedSeed& seed) { return seed.seed == 0 && (first_ || !seed.initialiser); };
  seedsDrawn_ = std::ranges::count_if(seeds, draws);
  stateBeforeSeeds_ = plan_->engine_->seeds.claim(seedsDrawn_);
  std::vector<uint64_t> words;
  uint64_t drawn = 0;
  for (const TracedSeed& seed : seeds) {
    words.push_back(draws(seed) ? SeedSequence::seedAfter(stateBeforeSeeds_, drawn++) : seed.seed);
    words.push_back(seed.seed == 0 ? 0 : round_);
  }
  plan_->engine_->backend->write(instance_->arena->address, words.data(), std::ssize(seeds) * kSeedBytes);
}

void Plan::Run::beginWriting() {
  std::vector<Saved> saved;
  for (const Write& write : std::span(plan_->writes_).first(cancellable_ ? plan_->undoable_ : 0)) {
    const std::shared_ptr<Storage>& shared = plan_->slots_[write.slot].storage;
    const auto input = std::ranges::find(plan_->inputs_, write.slot, &Input::slot) - plan_->inputs_.begin();
    const Tensor place = shared ? stretchOf(shared, write.bytes) : bound_[input];
    saved.push_back({place, stream_.clone(place)});
  }
  saved_ = std::move(saved);
  writing_ = instance_->scratch.overdraws = true;
}

void Plan::Run::runSegment(size_t index, Cancel cancel) {
  const Segment& segment = plan_->segments_[index];
  if (!timed_ && segment.begin < segment.end) return instance_->replays[index]->run(cancel);
  Engine& engine = *plan_->engine_;
  for (size_t i = segment.begin; i < segment.end; ++i) {
    cancel.check();
    const auto launched = Profile::Clock::now();
    const int64_t time = engine.backend->launchTimed(instance_->kernels[i], instance_->scratch);
    engine.profile.add(launched, time, scoria::describe(instance_->kernels[i], plan_->steps_[i].label));
  }
}

const HostMemory* Plan::Run::runSegments(Cancel cancel) {
  while (nextSegment_ < plan_->segments_.size()) {
    const size_t index = nextSegment_++;
    const Segment& segment = plan_->segments_[index];
    cancel.check();
    if (segment.begin == plan_->firstWrite_ && !plan_->writes_.empty()) beginWriting();
    if (nextSegment_ == plan_->segments_.size() && !plan_->stopsAnywhere_) saved_.clear();
    runSegment(index, hasTakenEffect() ? Cancel() : cancel);
    if (segment.pauses) return pause(segment.end);
  }
  for (size_t i = 0; i < bound_.size(); ++i) {
    if (plan_->writesInput(i) && bound_[i].storage != inputs_[i].storage) stream_.copy(inputs_[i], bound_[i]);
  }
  passOnDoubt();
  finished_ = true;
  countWrites();
  return nullptr;
}

const HostMemory* Plan::Run::pause(size_t step) {
  doubt().settle();
  const std::vector<Operand>& operands = instance_->kernels[step].sweep.operands;
  if (!plan_->steps_[step].lends) return &hostMemory_.emplace(*plan_->engine_, operands);
  for (const Operand& operand : operands) {
    auto storage = std::make_shared<Storage>(plan_->engine_, *operand.buffer, plan_);
    storage->format = operand.format;
    lent_.push_back({std::move(storage), operand.dtype, operand.layout});
  }
  return &hostMemory_.emplace(*plan_->engine_, std::span<const Operand>());
}

// The checks of the caller's work cannot follow its values into the plan, so they end here.
void Plan::Run::takeBack() {
  Doubt all;
  for (const Tensor& tensor : std::exchange(lent_, {})) all.add(*tensor.storage);
  all.settle();
}

// The run's own checks, and those behind all that it reads.
Doubt Plan::Run::doubt() const {
  Doubt all;
  for (const Slot& slot : plan_->slots_) {
    if (slot.storage) all.add(*slot.storage);
  }
  for (const Tensor& input : bound_) {
    if (input) all.add(*input.storage);
  }
  if (plan_->checks_) all.addCheck(results_.back());
  return all;
}

void Plan::Run::passOnDoubt() {
  const Doubt all = doubt();
  if (plan_->checks_) results_.pop_back();
  if (!all.code()) return;
  for (Storage* storage : writtenStorages()) all.passTo(*storage);
  for (const Tensor& result : results_) all.passTo(*result.storage);
}

void Plan::Run::countWrites() const {
  for (const Write& write : plan_->writes_) {
    if (const Slot& slot = plan_->slots_[write.slot]; slot.storage) slot.storage->blank = slot.blank;
  }
  for (size_t i = 0; i < inputs_.size(); ++i) {
    if (plan_->writesInput(i)) inputs_[i].storage->blank = plan_->slots_[plan_->inputs_[i].slot].blank;
  }
  for (const auto& [storage, count] : plan_->writeCounts_) storage->version += count;
  for (size_t i = 0; i < inputs_.size(); ++i) {
    if (const uint64_t count = plan_->inputs_[i].writeCount; count > 0 && inputs_[i])
      inputs_[i].storage->version += count;
  }
}

const HostMemory* Plan::Run::advance(Cancel cancel) {
  try {
    if (hostMemory_) hostMemory_->commit();
    else drawSeeds();
    hostMemory_.reset();
    takeBack();
    return runSegments(cancel);
  } catch (const Error& error) {
    // A call that fails in this way is not repeated.
    if (error.status() == Status::OutOfMemory && hasTakenEffect()) throw std::bad_alloc();
    throw;
  }
}

}  // namespace scoria
