#pragma once

#include "cpu/simd/simd.h"
#include "cpu/thread_pool.h"
#include "kernel/backend.h"

namespace scoria::cpu {

struct Machine {
  const Simd& simd;
  ThreadPool& pool;
  Allocator& scratch;
  int64_t level2Bytes;
};

inline int64_t lengthOf(Range range) { return range.end - range.begin; }

template <class T = std::byte>
T* dataOf(const Operand& operand) {
  return reinterpret_cast<T*>(operand.address());
}

// How work is cut among threads never changes the order in which any one result is summed.
void run(const Machine& machine, const Kernel& kernel, const Pointwise& family);
void run(const Machine& machine, const Kernel& kernel, const Reduce& family);
void run(const Machine& machine, const Kernel& kernel, const Scan& family);
void run(const Machine& machine, const Kernel& kernel, const Gemm& family);
void run(const Machine& machine, const Kernel& kernel, const Sort& family);
void run(const Machine& machine, const Kernel& kernel, const Bucket& family);
void run(const Machine& machine, const Kernel& kernel, const Scatter& family);
void run(const Machine& machine, const Kernel& kernel, const Philox& family);
void run(const Machine& machine, const Kernel& kernel, const Sample& family);
void run(const Machine& machine, const Kernel& kernel, const Rowwise& family);
void run(const Machine& machine, const Kernel& kernel, const Attention& family);
void run(const Machine& machine, const Kernel& kernel, const PagedAttention& family);
void run(const Machine& machine, const Kernel& kernel, const Decode& family);

}  // namespace scoria::cpu
