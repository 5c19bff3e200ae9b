#pragma once

#include "cpu/side.h"
#include "cpu/task.h"

namespace scoria::cpu {

// The ways to multiply. The choice depends on shapes and strides alone, since each sums in its own order.
// In a steady GEMM, all sum as Panels does.
enum class Method : uint8_t {
  Panels,   // packs a block of b into the second-level cache, and runs strips of a past it
  Flipped,  // for few rows: packs a instead, and runs strips of b past it, so that b is read once and never copied
  Dots,     // for very few rows: dot products along the depth
  Across,   // the same where b is dense across, by adding up its whole rows
  Vector,   // either of those for very few columns, reading a once
};

// Whether a method goes at the speed of memory, which rises with the length of each stream.
inline bool isThin(Method method) { return method == Method::Dots || method == Method::Across; }

class Product {
 public:
  Product(const Machine& machine, const Kernel& kernel);

  Method methodFor(const Task& whole) const;
  // The most columns that a task may have, and what their number should be a multiple of.
  int64_t blockCols(const Task& whole) const;
  int64_t colStep(Method method) const { return method == Method::Panels ? multiplier_.panelWidth : 48; }

  // Leaves the sums in `unfinished`, densely and half after half, if that is given. Otherwise they go through the
  // epilogue.
  void run(const Task& task, Method method, Workspace& space, std::byte* unfinished = nullptr) const;

  const Epilogue epilogue;
  const int64_t size;    // of one sum
  const int64_t halves;  // 2 if the GEMM is paired, and a task then covers its columns in both

 private:
  Side sideOf(int index, int64_t batch) const;
  int64_t depthBlockOf(const Task& task) const;
  std::span<const std::byte> memoryOfB(const Task& task, int64_t half) const;
  void runPanels(const Task& task, Workspace& space, std::byte* unfinished) const;
  Range colsOf(const Task& task, int64_t half) const;
  void sumThin(const Side& a, const Task& task, Method method, Workspace& space, std::byte* sums) const;
  void sumFlipped(const Side& a, const Side& b, const Task& task, Workspace& space, std::byte* sums) const;
  void sumDots(const Side& few, Range rows, const Side& many, Range cols, Range depths, Workspace& space,
               void* sums) const;
  void transpose(const void* from, int64_t pitch, const Patch& patch, Workspace& space, void* sums) const;

  const Machine& machine_;
  const Kernel& kernel_;
  const Gemm& gemm_;
  const DType type_;  // of the sums
  const Multiplier multiplier_;
};

}  // namespace scoria::cpu
