#include "vulkan/stream.h"

namespace scoria::vulkan {
namespace {

// The parameters of the longest program that can be written fit.
constexpr int64_t kParameterBytes = 2 << 20;
constexpr int64_t kStagingBytes = 4 << 20;
constexpr size_t kMostIdleReadbacks = 4;
constexpr uint64_t kPollNanoseconds = 2'000'000;

}  // namespace

Stream::Batch::Batch(Device& device)
    : pool(device),
      commands(device, pool.allocate(VK_COMMAND_BUFFER_LEVEL_PRIMARY)),
      parameters(device, Block::Parameters, kParameterBytes),
      uploads(device, Block::Upload, kStagingBytes) {}

Stream::Stream(Device& device, VkPipelineLayout layout, std::atomic<int64_t>& submits)
    : device_(device), layout_(layout), submits_(submits) {
  const VkSemaphoreTypeCreateInfo type{VK_STRUCTURE_TYPE_SEMAPHORE_TYPE_CREATE_INFO, nullptr,
                                       VK_SEMAPHORE_TYPE_TIMELINE};
  const VkSemaphoreCreateInfo request{VK_STRUCTURE_TYPE_SEMAPHORE_CREATE_INFO, &type};
  timeline_ = device.create(device.vk.vkCreateSemaphore, device.vk.vkDestroySemaphore, request, "create a semaphore");
  // All are made now, so that results can still be read when tensors have filled the device.
  for (auto& batch : ring_) batch = std::make_unique<Batch>(device);
  idleReadbacks_.push_back(std::make_shared<Block>(device, Block::Readback, kStagingBytes));
}

Stream::~Stream() {
  device_.vk.vkQueueWaitIdle(device_.queue);
  // Command buffers go before what they refer to.
  ring_ = {};
}

void Stream::launch(const Compiled& compiled, uint64_t scratch, VkQueryPool timer) {
  const Functions& vk = device_.vk;
  Lock lock(mutex_);
  const auto stamp = [&](uint32_t query) {
    Commands& commands = open(lock, Cancel()).commands;
    vk.vkCmdResetQueryPool(commands.buffer(), timer, query, 1);
    vk.vkCmdWriteTimestamp(commands.buffer(), VK_PIPELINE_STAGE_BOTTOM_OF_PIPE_BIT, timer, query);
    commands.restart();
  };
  if (timer != VK_NULL_HANDLE) stamp(0);
  for (size_t i = 0; i < compiled.dispatches.size(); ++i) {
    const Dispatch& dispatch = compiled.dispatches[i];
    Batch& batch = open(lock, Cancel(), dispatch.parameterBytes());
    dispatch.writeParameters(batch.parameters.mapped() + batch.parametersUsed, scratch);
    batch.commands.dispatch(dispatch, compiled.pipelines[i], layout_, batch.parameters.address() + batch.parametersUsed,
                            scratch);
    batch.parametersUsed += dispatch.parameterBytes();
    if (timer != VK_NULL_HANDLE && i + 1 == compiled.dispatches.size()) stamp(1);
    submitIfFull();
  }
}

void Stream::execute(const Commands& secondary, Cancel cancel) {
  Lock lock(mutex_);
  open(lock, cancel).commands.execute(secondary);
  submitIfFull();
}

void Stream::write(const Place& target, const std::byte* data, int64_t bytes, Cancel cancel) {
  for (int64_t done = 0; done < bytes; done += kStagingBytes) {
    const int64_t size = std::min(bytes - done, kStagingBytes);
    const Place place = target.after(done);
    Lock lock(mutex_);
    Batch& batch = open(lock, cancel, 0, size);
    std::memcpy(batch.uploads.mapped() + batch.uploadsUsed, data + done, size);
    const VkBufferCopy region{static_cast<VkDeviceSize>(batch.uploadsUsed), static_cast<VkDeviceSize>(place.offset),
                              static_cast<VkDeviceSize>(size)};
    batch.commands.copy(batch.uploads.buffer(), place.buffer, region, {place.address, place.address + size, true});
    batch.uploadsUsed += roundUp(size, 16);
    submitIfFull();
  }
}

void Stream::read(const Place& source, std::byte* data, int64_t bytes) {
  Lock lock(mutex_);
  if (idleReadbacks_.empty())
    idleReadbacks_.push_back(std::make_shared<Block>(device_, Block::Readback, kStagingBytes));
  const std::shared_ptr<Block> staging = std::move(idleReadbacks_.back());
  idleReadbacks_.pop_back();

  for (int64_t done = 0; done < bytes; done += kStagingBytes) {
    const int64_t size = std::min(bytes - done, kStagingBytes);
    const Place place = source.after(done);
    Commands& commands = open(lock, Cancel()).commands;
    const uint64_t batch = submitted_ + 1;
    // The copy may outlive this call, if that fails.
    retired_.emplace_back(batch, staging);
    const VkBufferCopy region{static_cast<VkDeviceSize>(place.offset), 0, static_cast<VkDeviceSize>(size)};
    commands.copy(place.buffer, staging->buffer(), region, {place.address, place.address + size, false});
    commands.publish();
    submit();

    lock.unlock();
    await(batch, Cancel());
    staging->invalidate();
    std::memcpy(data + done, staging->mapped(), size);
    lock.lock();
  }
  if (idleReadbacks_.size() < kMostIdleReadbacks) idleReadbacks_.push_back(staging);
  releaseRetired();
  device_.checkHealth();
}

void Stream::flush() {
  const Lock lock(mutex_);
  device_.checkHealth();
  submit();
}

void Stream::sync(Cancel cancel) {
  Lock lock(mutex_);
  device_.checkHealth();
  submit();
  const uint64_t last = submitted_;
  lock.unlock();
  await(last, cancel);
  lock.lock();
  releaseRetired();
  device_.checkHealth();
}

void Stream::retire(const std::shared_ptr<void>& object) noexcept {
  if (object == nullptr) return;
  const Lock lock(mutex_);
  try {
    retired_.emplace_back(submitted_ + static_cast<uint64_t>(recording_ != nullptr), object);
    releaseRetired();
  } catch (const std::exception&) {
    // Either the device is lost, which later calls report, or the list could not grow and the object goes now.
    drain();
  }
}

void Stream::drain() noexcept {
  try {
    submit();
  } catch (const std::exception&) {
    // A failed submit is repeated to every later call.
  }
  device_.vk.vkQueueWaitIdle(device_.queue);
}

Stream::Batch& Stream::open(Lock& lock, Cancel cancel, int64_t parameterBytes, int64_t uploadBytes) {
  require(parameterBytes <= kParameterBytes, Status::Unsupported, "a kernel has too many operands for Vulkan");
  while (true) {
    device_.checkHealth();
    if (recording_ != nullptr) {
      if (recording_->parametersUsed + parameterBytes <= kParameterBytes &&
          recording_->uploadsUsed + uploadBytes <= kStagingBytes) {
        return *recording_;
      }
      submit();
    }
    if (finished() + ring_.size() <= submitted_) {
      const uint64_t oldest = submitted_ + 1 - ring_.size();
      lock.unlock();
      await(oldest, cancel);
      lock.lock();
      continue;
    }

    Batch& batch = *ring_[submitted_ % ring_.size()];
    batch.pool.reset();
    releaseRetired();
    const VkCommandBufferBeginInfo begin{VK_STRUCTURE_TYPE_COMMAND_BUFFER_BEGIN_INFO, nullptr,
                                         VK_COMMAND_BUFFER_USAGE_ONE_TIME_SUBMIT_BIT};
    device_.check(device_.vk.vkBeginCommandBuffer(batch.commands.buffer(), &begin), "begin a command buffer");
    batch.commands.restart();
    batch.parametersUsed = 0;
    batch.uploadsUsed = 0;
    recording_ = &batch;
  }
}

void Stream::submit() {
  if (recording_ == nullptr) return;
  VkCommandBuffer buffer = std::exchange(recording_, nullptr)->commands.buffer();
  VkSemaphore timeline = timeline_;
  const uint64_t batch = submitted_ + 1;
  const VkTimelineSemaphoreSubmitInfo values{.sType = VK_STRUCTURE_TYPE_TIMELINE_SEMAPHORE_SUBMIT_INFO,
                                             .signalSemaphoreValueCount = 1,
                                             .pSignalSemaphoreValues = &batch};
  if (batch == device_.switches.losingSubmit) feignsLoss_ = true;
  const VkSubmitInfo request{.sType = VK_STRUCTURE_TYPE_SUBMIT_INFO,
                             .pNext = &values,
                             .commandBufferCount = feignsLoss_ ? 0U : 1U,
                             .pCommandBuffers = &buffer,
                             .signalSemaphoreCount = 1,
                             .pSignalSemaphores = &timeline};
  VkResult result = device_.vk.vkEndCommandBuffer(buffer);
  if (batch == device_.switches.failingSubmit) result = VK_ERROR_OUT_OF_DEVICE_MEMORY;
  if (result == VK_SUCCESS) result = device_.vk.vkQueueSubmit(device_.queue, 1, &request, VK_NULL_HANDLE);
  if (result != VK_SUCCESS) device_.lose(result, "submit work");
  submitted_ = batch;
  ++submits_;
}

void Stream::submitIfFull() {
  if (recording_->commands.load().isFull()) submit();
}

uint64_t Stream::finished() {
  uint64_t count = 0;
  device_.check(device_.vk.vkGetSemaphoreCounterValue(device_.handle, timeline_, &count), "follow the device's work");
  // Some drivers report a reset only by signalling every value at once.
  if (count == UINT64_MAX) device_.lose(VK_ERROR_DEVICE_LOST, "follow the device's work");
  return count;
}

void Stream::await(uint64_t batch, Cancel cancel) {
  VkSemaphore timeline = timeline_;
  const VkSemaphoreWaitInfo request{VK_STRUCTURE_TYPE_SEMAPHORE_WAIT_INFO, nullptr, 0, 1, &timeline, &batch};
  VkResult result = VK_TIMEOUT;
  while ((result = device_.vk.vkWaitSemaphores(device_.handle, &request, kPollNanoseconds)) == VK_TIMEOUT) {
    cancel.check();
    device_.checkHealth();
  }
  device_.check(feignsLoss_ ? VK_ERROR_DEVICE_LOST : result, "wait for the device");
  // A wait on a lost device may report success.
  finished();
}

void Stream::releaseRetired() {
  if (retired_.empty()) return;
  const uint64_t count = finished();
  while (!retired_.empty() && retired_.front().first <= count) retired_.pop_front();
}

}  // namespace scoria::vulkan
