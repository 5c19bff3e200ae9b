#pragma once

#include <cstdint>
#include <map>
#include <optional>

namespace scoria::vulkan {

// The free stretches of one block. Neighbours are joined as soon as both are free.
class FreeList {
 public:
  explicit FreeList(int64_t capacity) : capacity_(capacity), stretches_{{0, capacity}} {}

  // The offset of the smallest stretch that is long enough, if any is.
  std::optional<int64_t> take(int64_t bytes);
  void give(int64_t offset, int64_t bytes);
  bool allFree() const { return stretches_.size() == 1 && stretches_.begin()->second == capacity_; }

 private:
  int64_t capacity_;
  std::map<int64_t, int64_t> stretches_;  // lengths by offset
};

}  // namespace scoria::vulkan
