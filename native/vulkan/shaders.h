#pragma once

#include <cstdint>
#include <span>

namespace scoria::vulkan {

enum class Shader : uint8_t {
  Pointwise,
  PointwiseWide,
  Reduce,
  ReduceWide,
  GemmMatrices,
  GemmThin,
  GemmF32,
  GemmU32,
  GemmU64,
  Scan,
  Rowwise,
  Philox,
  SortRuns,
  SortFirst,
  SortMerge,
  Bucket,
  Scatter,
  Attention,
  AttentionMerge,
};

// Whether the shader includes program.glsl.
constexpr bool runsProgram(Shader shader) { return shader <= Shader::GemmU64; }

std::span<const uint32_t> spirvOf(Shader shader);

}  // namespace scoria::vulkan
