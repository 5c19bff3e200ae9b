#pragma once

#include "base/format.h"
#include "base/layout.h"

namespace scoria {

// Memory on a device. The address is a pointer on the CPU and a buffer device address on Vulkan.
struct Buffer {
  uint64_t address = 0;
  int64_t bytes = 0;
};

enum class Access : uint8_t { Read, Write, Update };

// A kernel's view of a buffer. Without a buffer it only serves Code::Index.
struct Operand {
  Buffer* buffer = nullptr;
  DType dtype = DType::F32;
  Access access = Access::Read;
  Layout layout;
  // The extra axis that Code::Pick indexes.
  int64_t pickExtent = 1;
  int64_t pickStride = 0;
  // Only Gemm::right and Decode::blocks may be encoded. The dtype is then F32, and the layout counts decoded elements.
  Format format = Format::Dense;

  // Whether an optional operand is present.
  explicit operator bool() const { return buffer != nullptr; }
  bool isEncoded() const { return format != Format::Dense; }
  int64_t bytesOf(int64_t elements) const {
    return isEncoded() ? blockOf(format).bytesOf(elements) : elements * sizeOf(dtype);
  }
  bool reads() const { return access != Access::Write; }
  bool writes() const { return access != Access::Read; }
  bool picks() const { return pickExtent != 1; }
  uint64_t address() const { return buffer->address + static_cast<uint64_t>(bytesOf(layout.offset)); }

  // The bytes of the buffer that the kernel may touch.
  Range byteSpan() const {
    Range span = layout.span();
    if (span.begin == span.end || pickExtent == 0) return {};
    span.end += (pickExtent - 1) * pickStride;
    return {bytesOf(span.begin), bytesOf(span.end)};
  }

  bool sameView(const Operand& other) const {
    return buffer == other.buffer && dtype == other.dtype && pickExtent == other.pickExtent &&
           pickStride == other.pickStride && layout.sameElements(other.layout);
  }
  bool overlaps(const Operand& other) const {
    return buffer != nullptr && buffer == other.buffer && byteSpan().overlaps(other.byteSpan());
  }
};

}  // namespace scoria
