#include "vulkan/shaders.h"

#include <array>

#include "vulkan/spirv.h"

namespace scoria::vulkan {
namespace {

// The build writes each .inc file: one compiled shader, as cmake/pack-shader.sh packs it.
constexpr uint8_t kPointwise[] = {
#include "pointwise.inc"
};
constexpr uint8_t kReduce[] = {
#include "reduce.inc"
};
constexpr uint8_t kGemmThin[] = {
#include "gemm_thin.inc"
};
constexpr uint8_t kGemmStrands[] = {
#include "gemm_strands.inc"
};
constexpr uint8_t kProject[] = {
#include "project.inc"
};
constexpr uint8_t kStages[] = {
#include "stages.inc"
};
constexpr uint8_t kGemmF32[] = {
#include "gemm_f32.inc"
};
constexpr uint8_t kGemmU32[] = {
#include "gemm_u32.inc"
};
constexpr uint8_t kGemmU64[] = {
#include "gemm_u64.inc"
};
constexpr uint8_t kScan[] = {
#include "scan.inc"
};
constexpr uint8_t kRowwise[] = {
#include "rowwise.inc"
};
constexpr uint8_t kPhilox[] = {
#include "philox.inc"
};
constexpr uint8_t kDecode[] = {
#include "decode.inc"
};
constexpr uint8_t kSortRuns[] = {
#include "sort_runs.inc"
};
constexpr uint8_t kSortFirst[] = {
#include "sort_first.inc"
};
constexpr uint8_t kSortMerge[] = {
#include "sort_merge.inc"
};
constexpr uint8_t kBucketing[] = {
#include "bucket.inc"
};
constexpr uint8_t kScatter[] = {
#include "scatter.inc"
};
constexpr uint8_t kPointwiseWide[] = {
#include "pointwise_wide.inc"
};
constexpr uint8_t kReduceWide[] = {
#include "reduce_wide.inc"
};
constexpr uint8_t kAttention[] = {
#include "attention.inc"
};
constexpr uint8_t kAttentionMerge[] = {
#include "attention_merge.inc"
};
constexpr uint8_t kPagedAttention[] = {
#include "paged_attention.inc"
};
constexpr uint8_t kPagedMerge[] = {
#include "paged_merge.inc"
};
constexpr uint8_t kSamplePeaks[] = {
#include "sample_peaks.inc"
};
constexpr uint8_t kSample[] = {
#include "sample.inc"
};
#ifdef SCORIA_MATRICES
constexpr uint8_t kGemmMatricesF16[] = {
#include "gemm_matrices_f16.inc"
};
constexpr uint8_t kGemmMatricesBF16[] = {
#include "gemm_matrices_bf16.inc"
};
constexpr uint8_t kGemmCoopmat2F16[] = {
#include "gemm_coopmat2_f16.inc"
};
constexpr uint8_t kGemmCoopmat2BF16[] = {
#include "gemm_coopmat2_bf16.inc"
};
constexpr uint8_t kGemmCoopmat2OneSubgroup[] = {
#include "gemm_coopmat2_one_subgroup.inc"
};
#endif

std::span<const uint8_t> packed(Shader shader) {
  switch (shader) {
    case Shader::Pointwise: return kPointwise;
    case Shader::Reduce: return kReduce;
    case Shader::GemmThin: return kGemmThin;
    case Shader::GemmStrands: return kGemmStrands;
    case Shader::Project: return kProject;
    case Shader::Stages: return kStages;
    case Shader::PagedAttention: return kPagedAttention;
    case Shader::PagedMerge: return kPagedMerge;
    case Shader::SamplePeaks: return kSamplePeaks;
    case Shader::Sample: return kSample;
    case Shader::GemmF32: return kGemmF32;
    case Shader::GemmU32: return kGemmU32;
    case Shader::GemmU64: return kGemmU64;
    case Shader::Scan: return kScan;
    case Shader::Rowwise: return kRowwise;
    case Shader::Philox: return kPhilox;
    case Shader::Decode: return kDecode;
    case Shader::SortRuns: return kSortRuns;
    case Shader::SortFirst: return kSortFirst;
    case Shader::SortMerge: return kSortMerge;
    case Shader::Bucket: return kBucketing;
    case Shader::Scatter: return kScatter;
    case Shader::PointwiseWide: return kPointwiseWide;
    case Shader::ReduceWide: return kReduceWide;
    case Shader::Attention: return kAttention;
    case Shader::AttentionMerge: return kAttentionMerge;
#ifdef SCORIA_MATRICES
    case Shader::GemmMatricesF16: return kGemmMatricesF16;
    case Shader::GemmMatricesBF16: return kGemmMatricesBF16;
    case Shader::GemmCoopmat2F16: return kGemmCoopmat2F16;
    case Shader::GemmCoopmat2BF16: return kGemmCoopmat2BF16;
    case Shader::GemmCoopmat2OneSubgroup: return kGemmCoopmat2OneSubgroup;
#else
    default: break;
#endif
  }
  return {};
}

}  // namespace

std::vector<uint32_t> spirvOf(Shader shader) {
  const std::span<const uint8_t> bytes = packed(shader);
  std::vector<uint32_t> words;
  words.reserve(bytes.size());
  // The last byte is the string's zero.
  for (size_t i = 0, shift = 0; i + 1 < bytes.size(); ++i) {
    if (shift == 0) words.push_back(0);
    words.back() |= (bytes[i] & 127U) << shift;
    shift = bytes[i] < 128 ? 0 : shift + 7;
  }
  std::array<std::array<uint32_t, 8>, 256> last{};
  forEachStatement(words, [&](uint32_t opcode, Statement statement, size_t at) {
    for (size_t i = 1; i < statement.size(); ++i) {
      uint32_t& word = words[at + i];
      word = last[opcode % 256][i % 8] += (word >> 1) ^ -(word & 1);
    }
  });
  return words;
}

}  // namespace scoria::vulkan
