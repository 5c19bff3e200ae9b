#include "runtime/arena.h"

#include <map>

#include "base/dims.h"

namespace scoria {
namespace {

// Best fit over a range that grows at its end.
class Space {
 public:
  int64_t size() const { return size_; }

  int64_t take(int64_t bytes) {
    auto best = gaps_.end();
    for (auto gap = gaps_.begin(); gap != gaps_.end(); ++gap) {
      if (gap->second >= bytes && (best == gaps_.end() || gap->second < best->second)) best = gap;
    }
    if (best == gaps_.end()) {
      const int64_t end = size_;
      size_ += bytes - (!gaps_.empty() && endOf(*gaps_.rbegin()) == end ? gaps_.rbegin()->second : 0);
      best = give(end, size_ - end);
    }
    const auto [offset, length] = *best;
    gaps_.erase(best);
    if (length > bytes) gaps_.emplace(offset + bytes, length - bytes);
    return offset;
  }

  std::map<int64_t, int64_t>::iterator give(int64_t offset, int64_t bytes) {
    auto gap = gaps_.emplace(offset, bytes).first;
    if (const auto next = std::next(gap); next != gaps_.end() && next->first == endOf(*gap)) {
      gap->second += next->second;
      gaps_.erase(next);
    }
    if (gap == gaps_.begin() || endOf(*std::prev(gap)) != offset) return gap;
    std::prev(gap)->second += gap->second;
    return std::prev(gaps_.erase(gap));
  }

 private:
  static int64_t endOf(const std::pair<const int64_t, int64_t>& gap) { return gap.first + gap.second; }

  std::map<int64_t, int64_t> gaps_;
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
