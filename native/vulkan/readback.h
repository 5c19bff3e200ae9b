#pragma once

#include "vulkan/stream.h"

namespace scoria::vulkan {

// Brings results to the host. A read waits for the last batch that writes its bytes, and for no later one: memory that
// the host can map is read in place, and other memory is copied on a second queue, where the device has one.
class Readback {
 public:
  Readback(Device& device, Stream& stream);
  Readback(const Readback&) = delete;
  Readback& operator=(const Readback&) = delete;
  ~Readback() { device_.awaitIdle(); }

  void read(const Place& source, std::byte* data, int64_t bytes);

 private:
  // While the host empties one, the device fills the other.
  struct Slot {
    explicit Slot(Device& device);

    CommandPool pool;
    Commands commands;
    Block staging;
  };

  void copyOut(const Place& source, std::byte* data, int64_t bytes, uint64_t writer);
  void startCopy(const Place& source, int64_t bytes, uint64_t writer);

  Device& device_;
  Stream& stream_;
  Timeline timeline_;  // counts finished copies

  std::mutex mutex_;
  // Made at the start, so that results can still be read when tensors have filled the device.
  std::array<Slot, 2> slots_;
  uint64_t started_ = 0;
};

}  // namespace scoria::vulkan
