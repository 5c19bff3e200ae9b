#include "vulkan/readback.h"

namespace scoria::vulkan {

Readback::Slot::Slot(Device& device)
    : pool(device),
      commands(device, pool.allocate(VK_COMMAND_BUFFER_LEVEL_PRIMARY)),
      staging(device, Block::Readback, kStagingBytes) {}

Readback::Readback(Device& device, Stream& stream)
    : device_(device), stream_(stream), timeline_(device), slots_{Slot(device), Slot(device)} {}

void Readback::read(const Place& source, std::byte* data, int64_t bytes) {
  const uint64_t writer = stream_.submitWriterOf({source.address, source.address + bytes});
  // No lock is held for this wait, so a slow result holds up no other thread's read.
  stream_.timeline().await(writer, Cancel());
  if (source.mapped != nullptr) std::memcpy(data, source.mapped, bytes);
  else copyOut(source, data, bytes, writer);
  stream_.tidy();
  device_.checkHealth();
}

void Readback::copyOut(const Place& source, std::byte* data, int64_t bytes, uint64_t writer) {
  const std::lock_guard lock(mutex_);
  const auto sizeAt = [&](int64_t done) { return std::min(bytes - done, kStagingBytes); };
  try {
    startCopy(source, sizeAt(0), writer);
    for (int64_t done = 0; done < bytes; done += kStagingBytes) {
      const uint64_t copy = started_;
      if (const int64_t next = done + kStagingBytes; next < bytes) startCopy(source.after(next), sizeAt(next), writer);
      timeline_.await(copy, Cancel());
      Block& staging = slots_[copy % slots_.size()].staging;
      staging.invalidate();
      std::memcpy(data + done, staging.mapped(), sizeAt(done));
    }
  } catch (...) {
    // The caller may free the source next.
    device_.awaitIdle();
    throw;
  }
}

void Readback::startCopy(const Place& source, int64_t bytes, uint64_t writer) {
  Slot& slot = slots_[(started_ + 1) % slots_.size()];
  slot.pool.reset();
  slot.commands.begin();
  slot.commands.copy(source.buffer, slot.staging.buffer(),
                     {static_cast<VkDeviceSize>(source.offset), 0, static_cast<VkDeviceSize>(bytes)}, {});
  slot.commands.submit(Device::Copies, {timeline_, started_ + 1}, {stream_.timeline(), writer});
  ++started_;
}

}  // namespace scoria::vulkan
