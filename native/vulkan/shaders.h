#pragma once

#include <cstdint>
#include <span>

namespace scoria::vulkan {

enum class Shader : uint8_t {
  Pointwise,
  PointwiseWide,
  Reduce,
  ReduceWide,
  GemmMatricesF16,
  GemmMatricesBF16,
  GemmCoopmat2F16,
  GemmCoopmat2BF16,
  GemmCoopmat2OneSubgroup,
  GemmThin,
  GemmBlocksThin,
  GemmBlocksTiled,
  GemmF32,
  GemmU32,
  GemmU64,
  Scan,
  Rowwise,
  Philox,
  Decode,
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
constexpr bool usesMatrices(Shader shader) {
  return shader == Shader::GemmMatricesF16 || shader == Shader::GemmMatricesBF16;
}
constexpr bool usesCoopmat2(Shader shader) {
  return shader >= Shader::GemmCoopmat2F16 && shader <= Shader::GemmCoopmat2OneSubgroup;
}

// Empty for a shader that the build left out.
std::span<const uint32_t> spirvOf(Shader shader);

}  // namespace scoria::vulkan
