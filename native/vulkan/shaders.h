#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <vector>

namespace scoria::vulkan {

#define SCORIA_SHADERS(X)    \
  X(Pointwise)               \
  X(PointwiseWide)           \
  X(Reduce)                  \
  X(ReduceWide)              \
  X(GemmMatricesF16)         \
  X(GemmMatricesBF16)        \
  X(GemmCoopmat2F16)         \
  X(GemmCoopmat2BF16)        \
  X(GemmCoopmat2OneSubgroup) \
  X(GemmThin)                \
  X(GemmStrands)             \
  X(Project)                 \
  X(Stages)                  \
  X(GemmF32)                 \
  X(GemmU32)                 \
  X(GemmU64)                 \
  X(Scan)                    \
  X(Rowwise)                 \
  X(Philox)                  \
  X(Decode)                  \
  X(SortRuns)                \
  X(SortFirst)               \
  X(SortMerge)               \
  X(Bucket)                  \
  X(Scatter)                 \
  X(Attention)               \
  X(AttentionMerge)          \
  X(PagedAttention)          \
  X(PagedMerge)              \
  X(SamplePeaks)             \
  X(Sample)

#define X(name) name,
enum class Shader : uint8_t { SCORIA_SHADERS(X) };
#undef X
#define X(name) #name,
inline constexpr std::array kShaderNames{SCORIA_SHADERS(X)};
#undef X

constexpr const char* shaderName(Shader shader) { return kShaderNames.at(static_cast<size_t>(shader)); }
// Whether the shader includes program.glsl.
constexpr bool runsProgram(Shader shader) { return shader <= Shader::GemmU64; }
// Whether it promises an order of sums that another shader, or another form of itself, keeps too.
constexpr bool fixesSums(Shader shader) {
  return shader == Shader::GemmStrands || shader == Shader::Project || shader == Shader::PagedAttention;
}
constexpr bool usesMatrices(Shader shader) {
  return shader == Shader::GemmMatricesF16 || shader == Shader::GemmMatricesBF16;
}
constexpr bool usesCoopmat2(Shader shader) {
  return shader >= Shader::GemmCoopmat2F16 && shader <= Shader::GemmCoopmat2OneSubgroup;
}

// Empty for a shader that the build left out.
std::vector<uint32_t> spirvOf(Shader shader);

}  // namespace scoria::vulkan
