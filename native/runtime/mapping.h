#pragma once

#include <memory>

#include "kernel/operand.h"

namespace scoria {

// Bytes of a file in the address space, for as long as the lender lasts.
struct Mapped {
  Buffer memory;
  std::shared_ptr<const void> lender;
};

// Read-only, and followed by kEncodedSlack readable bytes. A file's ranges share one mapping, which lets the system
// use huge pages for tensors that are smaller than one.
Mapped mapShared(int file, int64_t offset, int64_t bytes);
// Writes go to private copies of the pages, and never to the file.
Mapped mapPrivate(int file, int64_t offset, int64_t bytes);

}  // namespace scoria
