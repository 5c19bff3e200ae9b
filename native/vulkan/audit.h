// Checks the barriers, with none of the code that places them. Khronos's layer cannot, since shaders reach tensors by
// address. There are two halves. Instrumented shaders prove that they touch no byte outside their declared ranges. The
// host proves that the commands which the driver really got have a barrier between any two whose ranges conflict.
#pragma once

#include "vulkan/block.h"
#include "vulkan/dispatch.h"
#include "vulkan/recorder.h"

namespace scoria::vulkan {

// The host's half. It follows the queue from one submit to the next.
class BarrierAudit {
 public:
  // These announce the commands of the next submit in their order, with the addresses that the buffers have now.
  void expectDispatch(const Dispatch& dispatch, uint64_t parameters, uint64_t scratch);
  void expectUpload(uint64_t address, int64_t bytes);
  // Throws Internal if a barrier is missing.
  void check(std::span<const Recorded> transcript);

 private:
  struct Touch {
    uint64_t address;
    int64_t bytes;
    bool writes;
  };
  struct Command {
    std::string name;
    std::vector<Touch> touches;
  };

  static std::string findRace(const Command& earlier, const Command& later);

  std::vector<Command> expected_;
  std::vector<Command> unordered_;  // since the last barrier
};

// The shaders' half.
class AccessAudit {
 public:
  explicit AccessAudit(Device& device);

  // Appends the table of its ranges to the parameters, and asks for an instrumented pipeline.
  void watch(Dispatch& dispatch) const;
  // Throws Internal if finished work has strayed since the last call.
  void check();

 private:
  Block report_;
  std::mutex mutex_;
};

}  // namespace scoria::vulkan
