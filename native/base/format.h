// Encodings of quantised weights. An encoded buffer is a run of blocks, each of which decodes to a few F32 elements.
#pragma once

#include <cstdint>

namespace scoria {

// Each format's name, its number in GGUF, and the elements and bytes of its block. BF16, unlike the dtype, lets a
// product round its other factor to BF16.
// clang-format off
#define SCORIA_FORMATS(X) \
  X(Q4_0, 2, 32, 18) X(Q4_1, 3, 32, 20) X(Q5_0, 6, 32, 22) X(Q5_1, 7, 32, 24) X(Q8_0, 8, 32, 34) \
  X(Q2_K, 10, 256, 84) X(Q3_K, 11, 256, 110) X(Q4_K, 12, 256, 144) X(Q5_K, 13, 256, 176) X(Q6_K, 14, 256, 210) \
  X(IQ4_NL, 20, 32, 18) X(IQ4_XS, 23, 256, 136) X(BF16, 30, 1, 2) X(MXFP4, 39, 32, 17)
// clang-format on

#define X(name, number, length, bytes) name = (number),
enum class Format : uint8_t { Dense = 0, SCORIA_FORMATS(X) };
#undef X

struct BlockSize {
  int64_t length = 0;  // zero if the number names no encoding
  int64_t bytes = 0;

  // The elements must be whole blocks.
  constexpr int64_t bytesOf(int64_t elements) const { return elements / length * bytes; }
};

constexpr BlockSize blockOf(Format format) {
  switch (format) {
#define X(name, number, length, bytes) \
  case Format::name: return {length, bytes};
    SCORIA_FORMATS(X)
#undef X
    default: return {};
  }
}

// Kernels may read, and ignore, this many bytes past an encoded buffer's last block.
inline constexpr int64_t kEncodedSlack = 256;

}  // namespace scoria
