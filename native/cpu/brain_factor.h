#pragma once

#include <optional>

#include "cpu/decode.h"
#include "cpu/kernels.h"
#include "cpu/simd/brain_loops.h"

namespace scoria::cpu {

// One thread's means to pack blocks of one factor of a product in BF16, at one batch.
class BrainFactor {
 public:
  // No block has more rows or depths than `longest`. A quantised factor's blocks must run along its rows.
  BrainFactor(const Simd& simd, const Gemm& gemm, bool left, int64_t batch, int64_t longest, Workspace& space);

  void pack(const BrainLoops& loops, Range rows, Range depth, uint32_t* out) const;
  // What packing that block will read. It is empty if that is scattered.
  UpcomingLines memoryOf(Range rows, Range depth) const;

 private:
  void packDecoded(const RowDecoder& decoder, const BrainLoops& loops, Range rows, Range depth, uint32_t* out) const;
  int64_t pickedLine(int64_t row) const;

  const bool left_;
  const Factor& factor_;
  const Operand& operand_;
  const Operand* const picks_;
  const bool alongDepth_;
  const std::byte* const data_;
  int64_t* const lines_;
  std::optional<RowDecoder> decoder_;
  float* decoded_ = nullptr;
};

}  // namespace scoria::cpu
