#pragma once

#include <memory>
#include <vector>

#include "base/dims.h"
#include "os/memory.h"

namespace scoria::cpu {

inline constexpr int64_t kCacheLine = 64;

// One thread's working memory. What a task takes is uninitialised, and lasts until the task ends.
class Workspace {
 public:
  template <class T = std::byte>
  T* take(int64_t count) {
    if (used_ == pieces_.size()) pieces_.emplace_back();
    Piece& piece = pieces_[used_++];
    const int64_t bytes = roundUp(std::max<int64_t>(count, 1) * static_cast<int64_t>(sizeof(T)), kCacheLine);
    if (piece.bytes < bytes) {
      piece = {};
      piece.data.reset(os::allocateAligned(kCacheLine, bytes));
      require(piece.data != nullptr, Status::OutOfMemory, "no memory for ", bytes, " bytes of working space");
      piece.bytes = bytes;
    }
    return static_cast<T*>(piece.data.get());
  }

  void rewind() { used_ = 0; }

  // Keeps what ordinary kernels reuse, and gives back what an unusually large one took.
  void shrink() {
    constexpr int64_t kLargestKept = 4 << 20;
    for (Piece& piece : pieces_) {
      if (piece.bytes > kLargestKept) piece = {};
    }
  }

 private:
  struct Free {
    void operator()(void* data) const { os::freeAligned(data); }
  };
  struct Piece {
    std::unique_ptr<void, Free> data;
    int64_t bytes = 0;
  };
  std::vector<Piece> pieces_;
  size_t used_ = 0;
};

}  // namespace scoria::cpu
