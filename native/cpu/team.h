#pragma once

#include "cpu/rounded_product.h"

namespace scoria::cpu {

// What multiplies a GEMM's quantised weights by rounded rows. Null for any other kernel, and where the processor or the
// strides do not allow that.
const QuantizedKernels* roundedKernelsFor(const Simd& simd, const Kernel& kernel);

// Consecutive such products of the same rows, such as a layer's queries, keys and values. They round the rows once, and
// the threads meet once.
class Team {
 public:
  Team(const Kernel& first, const QuantizedKernels& kernels);

  // Takes the kernel that follows the last member in memory, if it can run beside the others or in step with them.
  bool admit(const Kernel& next, const QuantizedKernels& kernels);
  std::span<const Kernel> members() const { return {first_, static_cast<size_t>(size_)}; }

  // Does nothing, and returns false, if the rows cannot be rounded. A thread that does it all ends by fetching
  // `following`.
  bool run(const Machine& machine, std::span<const ComingBytes> afterwards = {}, ComingBytes following = {}) const;

  // Some of a member's weights, wherever a run has them.
  struct Weights {
    const Buffer* buffer = nullptr;
    Range bytes;

    ComingBytes locate() const {
      const auto* start = reinterpret_cast<const std::byte*>(buffer != nullptr ? buffer->address : 0);
      return {start + bytes.begin, start + bytes.end};
    }
  };
  // What a thread will read first, if that is known and the members are bound by memory.
  Weights firstWeights(int64_t thread, int64_t threads, int64_t mostBytes) const;
  // What a lone thread will read first, if that is known and the members are bound by arithmetic.
  Weights leadingWeights(int64_t mostBytes) const;

 private:
  static constexpr int kMostMembers = 4;
  using Products = std::array<std::optional<RoundedProduct>, kMostMembers>;
  class Schedule;

  const Kernel* first_;
  std::array<const QuantizedKernels*, kMostMembers> kernels_{};
  int size_ = 1;
  // An epilogue reads another's results, as a gate's does, so a thread takes the same patch of each member in turn.
  bool inStep_ = false;
};

}  // namespace scoria::cpu
