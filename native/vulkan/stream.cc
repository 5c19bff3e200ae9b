#include "vulkan/stream.h"

namespace scoria::vulkan {
namespace {

// The parameters of the longest program that can be written fit.
constexpr int64_t kParameterBytes = 2 << 20;

}  // namespace

Stream::Batch::Batch(Device& device)
    : pool(device),
      commands(device, pool.allocate(VK_COMMAND_BUFFER_LEVEL_PRIMARY)),
      parameters(device, Block::Parameters, kParameterBytes),
      uploads(device, Block::Upload, kStagingBytes) {}

Stream::Stream(Device& device, VkPipelineLayout layout, const Load& most, std::atomic<int64_t>& submits)
    : device_(device), layout_(layout), most_(most), submits_(submits), timeline_(device) {
  for (auto& batch : ring_) batch = std::make_unique<Batch>(device);
  if (device.switches.auditsBarriers()) audit_.emplace();
}

Stream::~Stream() {
  device_.awaitIdle();
  // Command buffers go before what they refer to.
  ring_ = {};
}

void Stream::launch(const Compiled& compiled, uint64_t scratch, VkQueryPool timer) {
  const Functions& vk = device_.vk;
  Lock lock(mutex_);
  const auto stamp = [&](uint32_t query) {
    Commands& commands = open(lock, Cancel(), {}).commands;
    vk.vkCmdResetQueryPool(commands.buffer(), timer, query, 1);
    vk.vkCmdWriteTimestamp(commands.buffer(), VK_PIPELINE_STAGE_BOTTOM_OF_PIPE_BIT, timer, query);
    commands.separate();
  };
  if (timer != VK_NULL_HANDLE) stamp(0);
  for (size_t i = 0; i < compiled.dispatches.size(); ++i) {
    const Dispatch& dispatch = compiled.dispatches[i];
    Batch& batch = open(lock, Cancel(), loadOf(dispatch), dispatch.parameterBytes());
    const uint64_t parameters = batch.parameters.address() + batch.parametersUsed;
    note(batch, dispatch, parameters, scratch);
    dispatch.writeParameters(batch.parameters.mapped() + batch.parametersUsed, scratch);
    batch.commands.dispatch(dispatch, compiled.pipelines[i]->handle(), layout_, parameters, scratch);
    batch.parametersUsed += dispatch.parameterBytes();
    if (timer != VK_NULL_HANDLE && i + 1 == compiled.dispatches.size()) stamp(1);
    submitIfFull();
  }
}

void Stream::execute(const Commands& secondary, std::span<const Dispatch> dispatches, uint64_t parameters,
                     uint64_t scratch, Cancel cancel) {
  Lock lock(mutex_);
  Batch& batch = open(lock, cancel, secondary.load());
  for (const Dispatch& dispatch : dispatches) {
    note(batch, dispatch, parameters, scratch);
    parameters += dispatch.parameterBytes();
  }
  batch.commands.execute(secondary);
  submitIfFull();
}

void Stream::write(const Place& target, const std::byte* data, int64_t bytes, Cancel cancel) {
  for (int64_t done = 0; done < bytes; done += kStagingBytes) {
    const int64_t size = std::min(bytes - done, kStagingBytes);
    const Place place = target.after(done);
    Lock lock(mutex_);
    Batch& batch = open(lock, cancel, loadOfCopy(size), 0, size);
    std::memcpy(batch.uploads.mapped() + batch.uploadsUsed, data + done, size);
    const VkBufferCopy region{static_cast<VkDeviceSize>(batch.uploadsUsed), static_cast<VkDeviceSize>(place.offset),
                              static_cast<VkDeviceSize>(size)};
    batch.writes.push_back({place.address, place.address + size, true});
    if (audit_) audit_->expectUpload(place.address, size);
    batch.commands.copy(batch.uploads.buffer(), place.buffer, region, batch.writes.back());
    batch.uploadsUsed += roundUp(size, 16);
    submitIfFull();
  }
}

uint64_t Stream::submitWriterOf(const Use& bytes) {
  const Lock lock(mutex_);
  releaseRetired();
  device_.checkHealth();
  // Batches that have left the ring are finished.
  uint64_t batch = submitted_ + static_cast<uint64_t>(recording_ != nullptr);
  for (size_t seen = 0; seen < ring_.size() && batch > 0; ++seen, --batch) {
    const auto overlaps = [&](const Use& write) { return conflict(write, bytes); };
    if (std::ranges::any_of(ring_[(batch - 1) % ring_.size()]->writes, overlaps)) break;
  }
  if (batch > submitted_) submit();
  return batch;
}

void Stream::flush() {
  const Lock lock(mutex_);
  releaseRetired();
  device_.checkHealth();
  // With no batch left to record into, the next call would have to wait. The device is busy meanwhile.
  if (timeline_.reached() + ring_.size() > submitted_ + 1) submit();
}

void Stream::sync(Cancel cancel) {
  Lock lock(mutex_);
  device_.checkHealth();
  submit();
  const uint64_t last = submitted_;
  lock.unlock();
  timeline_.await(last, cancel);
  lock.lock();
  releaseRetired();
  device_.checkHealth();
}

void Stream::retire(const std::shared_ptr<void>& object, int64_t bytes) noexcept {
  const Lock lock(mutex_);
  try {
    if (object != nullptr) {
      retired_.push_back({submitted_ + static_cast<uint64_t>(recording_ != nullptr), object, bytes});
      retiredBytes_ += bytes;
    }
    releaseRetired();
  } catch (const std::exception&) {
    // Either the device is lost, which later calls report, or the list could not grow and the object goes now.
    drain();
  }
}

void Stream::limitRetired(int64_t bytes) {
  Lock lock(mutex_);
  for (releaseRetired(); retiredBytes_ > bytes; releaseRetired()) {
    const uint64_t batch = retired_.front().batch;
    if (batch > submitted_) submit();
    lock.unlock();
    timeline_.await(batch, Cancel());
    lock.lock();
  }
}

void Stream::drain() noexcept {
  try {
    if (!device_.isLost()) submit();
  } catch (const std::exception&) {
    // A failed submit is repeated to every later call.
  }
  recording_ = nullptr;
  device_.awaitIdle();
  retired_.clear();
  retiredBytes_ = 0;
}

void Stream::note(Batch& batch, const Dispatch& dispatch, uint64_t parameters, uint64_t scratch) {
  for (const Site& site : dispatch.sites) {
    if (site.writes) batch.writes.push_back(site.use(scratch));
  }
  if (audit_) audit_->expectDispatch(dispatch, parameters, scratch);
}

Stream::Batch& Stream::open(Lock& lock, Cancel cancel, const Load& load, int64_t parameterBytes, int64_t uploadBytes) {
  require(parameterBytes <= kParameterBytes, Status::Unsupported, "a kernel has too many operands for Vulkan");
  while (true) {
    if (recording_ == nullptr) releaseRetired();
    device_.checkHealth();
    if (recording_ != nullptr) {
      if (recording_->commands.load().hasRoomFor(load, most_) &&
          recording_->parametersUsed + parameterBytes <= kParameterBytes &&
          recording_->uploadsUsed + uploadBytes <= kStagingBytes) {
        return *recording_;
      }
      submit();
      continue;
    }
    if (timeline_.reached() + ring_.size() <= submitted_) {
      const uint64_t oldest = submitted_ + 1 - ring_.size();
      lock.unlock();
      timeline_.await(oldest, cancel);
      lock.lock();
      continue;
    }

    Batch& batch = *ring_[submitted_ % ring_.size()];
    batch.pool.reset();
    batch.commands.begin();
    batch.writes.clear();
    batch.parametersUsed = 0;
    batch.uploadsUsed = 0;
    recording_ = &batch;
  }
}

void Stream::submit() {
  if (recording_ == nullptr) return;
  Batch& recorded = *std::exchange(recording_, nullptr);
  const uint64_t batch = submitted_ + 1;
  if (batch == device_.switches.failingSubmit) device_.lose(VK_ERROR_OUT_OF_DEVICE_MEMORY, "submit work");
  if (batch == device_.switches.losingSubmit) timeline_.feignLoss();
  if (timeline_.feignsLoss()) {
    recorded.pool.reset();
    recorded.commands.begin();
  }
  recorded.commands.submit(Device::Work, {timeline_, batch});
  submitted_ = batch;
  ++submits_;
  if (audit_ && !timeline_.feignsLoss()) audit_->check(recorded.commands.transcript());
}

void Stream::submitIfFull() {
  // Work that fills half a submit is worth starting now.
  const Load& load = recording_->commands.load();
  if (load.commands >= kMostLaunches || 2 * load.work > most_.work) submit();
}

void Stream::releaseRetired() {
  if (retired_.empty()) return;
  // The batches that they wait for may never come.
  if (device_.isLost()) return drain();
  const uint64_t count = timeline_.reached();
  for (; !retired_.empty() && retired_.front().batch <= count; retired_.pop_front()) {
    retiredBytes_ -= retired_.front().bytes;
  }
}

}  // namespace scoria::vulkan
