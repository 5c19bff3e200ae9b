#include "cpu/decode.h"

#include <cmath>

#include "cpu/kernels.h"

namespace scoria::cpu {

RowDecoder::RowDecoder(const Simd& simd, Format format, Workspace& space)
    : simd_(simd),
      format_(format),
      kernels_(quantizedKernels(simd, format)),
      staged_(space.take(kernels_.lanes * blockOf(format).bytes + kEncodedSlack)),
      panel_(space.take(blockOf(format).length / kPiece * kernels_.pieceBytes)) {}

// Each lane takes one block, so that rows of any length fill the vectors.
void RowDecoder::decode(float* out, const std::byte* first, int64_t stride, int64_t rows, int64_t length) const {
  if (format_ == Format::BF16)
    return simd_.transfer(DType::BF16).load(out, {const_cast<std::byte*>(first), stride / 2, 1, rows, length});
  const BlockSize block = blockOf(format_);
  int64_t staged = 0;
  const auto expand = [&](const std::byte* blocks, int64_t count) {
    kernels_.unpack(panel_, {blocks, block.bytes, 1});
    kernels_.expand(out, panel_, block.length / kPiece, count);
    out += count * block.length;
  };
  for (int64_t row = 0; row < rows; ++row) {
    const std::byte* from = first + row * stride;
    for (int64_t left = length / block.length; left > 0;) {
      const int64_t count = std::min(left, kernels_.lanes - staged);
      std::memcpy(staged_ + staged * block.bytes, from, count * block.bytes);
      from += count * block.bytes;
      left -= count;
      staged = (staged + count) % kernels_.lanes;
      if (staged == 0) expand(staged_, kernels_.lanes);
    }
  }
  if (staged > 0) expand(staged_, staged);
}

void run(const Machine& machine, const Kernel& /*kernel*/, const Decode& family) {
  constexpr int64_t kPart = 1 << 14;  // of a long row; a multiple of every block
  const Operand& blocks = family.blocks;
  const int64_t length = blocks.layout.shape[1], parts = ceilDiv(length, kPart);
  const auto decodeParts = [&](int64_t begin, int64_t end, Workspace& space) {
    const RowDecoder decoder(machine.simd, blocks.format, space);
    for (int64_t i = begin; i < end; ++i) {
      const int64_t place = i / parts, first = i % parts * kPart, count = std::min(kPart, length - first);
      // Read once: another thread may be writing the picks.
      const int64_t row =
          family.picks ? __atomic_load_n(dataOf<const int32_t>(family.picks) + place, __ATOMIC_RELAXED) : place;
      float* out = dataOf<float>(family.result) + place * length + first;
      if (row < 0 || row >= blocks.layout.shape[0]) std::fill_n(out, count, NAN);
      else decoder.decode(out, dataOf(blocks) + blocks.bytesOf(row * blocks.layout.strides[0] + first), 0, 1, count);
    }
  };
  machine.pool.forRanges(family.result.layout.shape[0] * parts, std::min(length, kPart), decodeParts);
}

}  // namespace scoria::cpu
