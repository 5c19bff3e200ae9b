// Chooses a GEMM's variant from its shape and the device.
#pragma once

#include "vulkan/dispatch.h"
#include "vulkan/target.h"

namespace scoria::vulkan {

// A steady product is summed in one dispatch up to this depth, within the limit at which some drivers end a loop.
inline constexpr int64_t kMostStrandedDepth = 32768;

// How a shader reads one operand.
struct Reading {
  bool alongDepth = false;  // neighbours in memory are neighbours in depth
  bool packed = false;      // by vector loads
  bool plain = false;       // as one matrix, whose packed lines do not overlap
};

struct GemmPlan {
  Shader shader = Shader::GemmThin;
  Tile tile;  // in the thin shader, what one team takes
  int64_t groupSize = kGroupSize;
  int64_t buffers = 1;
  int64_t stripRows = 0;  // that coopmat2 hands to the epilogue at a time
  std::array<Reading, 2> readings;
  bool foldsAlongDepth = false;  // whether the thin shader's wide operand is dense that way
  // The places for tiles along each side of one batch.
  int64_t rowUnits = 0;
  int64_t columnUnits = 0;
  int64_t parts = 1;  // of the depth, to fill the chip
  bool lean = false;  // in registers and shared memory

  // The sums that an invocation of the tiled shader keeps, in packs of four along each side.
  int64_t rowPacks() const { return tile.rows >= 64 ? 2 : 1; }
  int64_t columnPacks() const { return (lean ? tile.columns : tile.rows) >= 128 ? 2 : 1; }
};

inline const MatrixSupport& matrixSupport(const Target& target, DType dtype) {
  return dtype == DType::F16 ? target.matrixUnit.f16 : target.matrixUnit.bf16;
}

// The bytes that a factor walks.
Range reachOf(const Operand& operand, const Factor& factor);

// How the invocations share that many of the plan's tiles.
Teams teamsFor(const GemmPlan& plan, const Tuning& tuning, int64_t tiles, int64_t depth);

// The factors must be collapsed.
GemmPlan planGemm(const Target& target, const Kernel& kernel, const Gemm& gemm);

}  // namespace scoria::vulkan
