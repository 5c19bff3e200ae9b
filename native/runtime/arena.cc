#include "runtime/arena.h"

#include <map>
#include <set>

#include "base/dims.h"

namespace scoria {
namespace {

// Best fit over a range that grows at its end.
class Space {
 public:
  int64_t size() const { return size_; }

  int64_t take(int64_t bytes) {
    if (bySize_.lower_bound({bytes, 0}) == bySize_.end()) {
      const int64_t end = size_;
      size_ += bytes - (!gaps_.empty() && endOf(*gaps_.rbegin()) == end ? gaps_.rbegin()->second : 0);
      give(end, size_ - end);
    }
    const auto [length, offset] = *bySize_.lower_bound({bytes, 0});
    close(gaps_.find(offset));
    if (length > bytes) give(offset + bytes, length - bytes);
    return offset;
  }

  void give(int64_t offset, int64_t bytes) {
    if (const auto next = gaps_.find(offset + bytes); next != gaps_.end()) bytes += close(next);
    if (const auto next = gaps_.lower_bound(offset); next != gaps_.begin() && endOf(*std::prev(next)) == offset) {
      const int64_t before = close(std::prev(next));
      offset -= before;
      bytes += before;
    }
    gaps_.emplace(offset, bytes);
    bySize_.emplace(bytes, offset);
  }

 private:
  using Gaps = std::map<int64_t, int64_t>;  // lengths, by offset

  static int64_t endOf(const Gaps::value_type& gap) { return gap.first + gap.second; }

  // Returns its length.
  int64_t close(Gaps::iterator gap) {
    const auto [offset, length] = *gap;
    bySize_.erase({length, offset});
    gaps_.erase(gap);
    return length;
  }

  Gaps gaps_;
  std::set<std::pair<int64_t, int64_t>> bySize_;  // length, then offset
  int64_t size_ = 0;
};

}  // namespace

int64_t planArena(std::vector<Lifetime>& lifetimes) {
  constexpr int64_t kAlignment = 64;
  std::multimap<int, Lifetime*> starting;
  for (Lifetime& lifetime : lifetimes) {
    lifetime.bytes = roundUp(std::max<int64_t>(lifetime.bytes, 1), kAlignment);
    starting.emplace(lifetime.first, &lifetime);
  }
  Space space;
  std::multimap<int, const Lifetime*> ending;
  for (const auto& [step, lifetime] : starting) {
    for (; !ending.empty() && ending.begin()->first < step; ending.erase(ending.begin())) {
      space.give(ending.begin()->second->offset, ending.begin()->second->bytes);
    }
    lifetime->offset = space.take(lifetime->bytes);
    ending.emplace(lifetime->last, lifetime);
  }
  return space.size();
}

}  // namespace scoria
