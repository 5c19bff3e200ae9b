// Files in the address space. A file is what Go's File.Fd gives: a descriptor, or a handle of Windows, of which 32 bits
// count.
#pragma once

#include <compare>
#include <cstdint>

namespace scoria::os {

struct FileIdentity {
  uint64_t volume;
  uint64_t number;
  int64_t bytes;
  auto operator<=>(const FileIdentity&) const = default;
};

// It throws unless the file is a regular one.
FileIdentity identify(int file);

// A range of a file, which outlasts the file's closing.
class FileView {
 public:
  // Writes go to private copies, and never to the file. A writable view has at least 4 KiB to spare.
  FileView(int file, int64_t offset, int64_t bytes, bool writable);
  FileView(const FileView&) = delete;
  FileView& operator=(const FileView&) = delete;
  ~FileView();

  uint64_t address = 0;
  int64_t spareBytes = 0;  // that can be read after the range

 private:
  void* base_ = nullptr;
  int64_t reserved_ = 0;
};

}  // namespace scoria::os
