// Kernels that send rows to places that the data names. Each reads an index once, since another thread may change it.
#include "cpu/scatter_elements.h"

namespace scoria::cpu {
namespace {

int64_t readOnce(const int32_t* index) { return __atomic_load_n(index, __ATOMIC_RELAXED); }

// Folds updates in their order, in the compute type, over a range of columns.
class Combining {
 public:
  Combining(const Simd& simd, const Scatter& family)
      : target_(family.target),
        updates_(family.updates),
        indices_(dataOf<int32_t>(family.indices)),
        combiner_(family.combiner),
        size_(sizeOf(target_.dtype)),
        transfer_(simd.transfer(target_.dtype)),
        combine_(combiner_ == Combiner::Set ? nullptr : simd.primitive(codeOf(combiner_), computeType(target_.dtype))) {
  }

  bool needsGrouping() const { return rounds(target_.dtype, combiner_); }

  void inOrder(Range cols, Workspace& space) const {
    const int64_t n = cols.end - cols.begin;
    std::byte* left = space.take(n * 8);
    std::byte* right = space.take(n * 8);
    for (int64_t i = 0; i < updates_.layout.shape[0]; ++i) {
      const int64_t row = readOnce(indices_ + i);
      if (row < 0 || row >= target_.layout.shape[0]) continue;
      const Block to = blockOf(target_, row, cols);
      const Block from = blockOf(updates_, i, cols);
      if (combine_ == nullptr) {
        std::memcpy(to.data, from.data, n * size_);
      } else if (size_ >= 4) {
        combine_(to.data, to.data, from.data, nullptr, n);
      } else {
        transfer_.load(left, to);
        transfer_.load(right, from);
        combine_(left, left, right, nullptr, n);
        transfer_.store(to, left);
      }
    }
  }

  // The rows that have updates, each with its updates in order: (row << 32 | position), sorted by radix.
  std::vector<uint64_t> group() const {
    std::vector<uint64_t> routes;
    routes.reserve(updates_.layout.shape[0]);
    const int64_t rows = target_.layout.shape[0];
    for (int64_t i = 0; i < updates_.layout.shape[0]; ++i) {
      const int64_t row = readOnce(indices_ + i);
      if (row >= 0 && row < rows) routes.push_back(static_cast<uint64_t>(row << 32 | i));
    }
    if (std::ranges::is_sorted(routes)) return routes;
    std::vector<uint64_t> other(routes.size());
    for (int shift = 0; (rows - 1) >> shift != 0; shift += 8) {
      std::array<int64_t, 257> starts{};
      for (const uint64_t route : routes) ++starts[(route >> (32 + shift) & 255) + 1];
      for (int digit = 0; digit < 256; ++digit) starts[digit + 1] += starts[digit];
      for (const uint64_t route : routes) other[starts[route >> (32 + shift) & 255]++] = route;
      routes.swap(other);
    }
    return routes;
  }

  // Sums in blocks, so that millions of updates to one place neither stall nor drift.
  void grouped(std::span<const uint64_t> routes, Range cols, Workspace& space) const {
    const int64_t n = cols.end - cols.begin;
    if (n == 1 && target_.dtype == DType::F32 && combiner_ == Combiner::Add && target_.layout.shape[1] == 1)
      return addFloats(routes);
    std::byte* total = space.take(n * 8);
    std::byte* part = space.take(n * 8);
    std::byte* next = space.take(n * 8);
    const auto updateAt = [&](size_t i) { return blockOf(updates_, static_cast<uint32_t>(routes[i]), cols); };
    for (size_t i = 0; i < routes.size();) {
      const uint64_t row = routes[i] >> 32;
      const auto more = [&] { return i < routes.size() && routes[i] >> 32 == row; };
      const Block to = blockOf(target_, static_cast<int64_t>(row), cols);
      void* running = widened(to, total);
      while (more()) {
        const void* sum = widened(updateAt(i++), part);
        for (size_t count = 1; count < kBlock && more(); ++count, sum = part)
          combine_(part, sum, widened(updateAt(i++), next), nullptr, n);
        combine_(running, running, sum, nullptr, n);
      }
      if (running == total) transfer_.store(to, total);
    }
  }

 private:
  static constexpr size_t kBlock = 1024;

  // Single elements, here spread thinly over a large target, are not worth a call each.
  void addFloats(std::span<const uint64_t> routes) const {
    for (size_t i = 0; i < routes.size();) {
      const uint64_t row = routes[i] >> 32;
      double total = dataOf<float>(target_)[row];
      for (; i < routes.size() && routes[i] >> 32 == row; ++i)
        total += dataOf<float>(updates_)[static_cast<uint32_t>(routes[i])];
      dataOf<float>(target_)[row] = static_cast<float>(total);
    }
  }

  // The block where it lies, or in `room` if its type is narrow.
  void* widened(const Block& block, std::byte* room) const {
    if (size_ >= 4) return block.data;
    transfer_.load(room, block);
    return room;
  }

  Block blockOf(const Operand& operand, int64_t row, Range cols) const {
    return {dataOf(operand) + (row * operand.layout.shape[1] + cols.begin) * size_, 0, 1, 1, cols.end - cols.begin};
  }

  const Operand& target_;
  const Operand& updates_;
  const int32_t* indices_;
  Combiner combiner_;
  int64_t size_;
  Transfer transfer_;
  Primitive combine_;
};

}  // namespace

void run(const Machine& machine, const Kernel& /*kernel*/, const Scatter& family) {
  if (scattersElements(family)) return runElementScatter(machine, family);
  constexpr int64_t kColumns = 64;
  constexpr int64_t kMostColumns = 4096;
  const Combining combining(machine.simd, family);
  const Dims& shape = family.updates.layout.shape;
  const std::vector<uint64_t> routes = combining.needsGrouping() ? combining.group() : std::vector<uint64_t>();
  const auto combine = [&](std::span<const uint64_t> some, Range all, Workspace& space) {
    for (int64_t col = all.begin; col < all.end; col += kMostColumns, space.rewind()) {
      const Range cols{col, std::min(col + kMostColumns, all.end)};
      if (combining.needsGrouping()) combining.grouped(some, cols, space);
      else combining.inOrder(cols, space);
    }
  };
  // Whole rows stream best, but threads can share them only if the updates go to many.
  if (const int64_t count = std::ssize(routes); count > 0 && routes[count / 4] >> 32 != routes[count * 3 / 4] >> 32) {
    // A row belongs to the range that holds its first route.
    const auto rowFrom = [&](int64_t i) {
      return i == 0 ? routes.begin() : std::upper_bound(routes.begin() + i, routes.end(), routes[i - 1] | UINT32_MAX);
    };
    return machine.pool.forRanges(count, shape[1], [&](int64_t begin, int64_t end, Workspace& space) {
      combine({rowFrom(begin), rowFrom(end)}, {0, shape[1]}, space);
    });
  }
  machine.pool.forRanges(ceilDiv(shape[1], kColumns), shape[0] * kColumns,
                         [&](int64_t begin, int64_t end, Workspace& space) {
                           combine(routes, {begin * kColumns, std::min(end * kColumns, shape[1])}, space);
                         });
}

void run(const Machine& machine, const Kernel& /*kernel*/, const Bucket& family) {
  const int64_t count = family.keys.layout.count();
  const int64_t buckets = family.offsets.layout.count() - 1;
  machine.pool.forEach(1, [&](int64_t, Workspace& space) {
    auto* keys = space.take<uint32_t>(count);
    auto* starts = space.take<uint32_t>(buckets + 2);
    std::memcpy(keys, dataOf(family.keys), count * sizeof *keys);
    std::fill_n(starts, buckets + 2, 0);
    for (int64_t i = 0; i < count; ++i) {
      keys[i] = std::min(keys[i], static_cast<uint32_t>(buckets));
      ++starts[keys[i] + 1];
    }
    for (int64_t key = 0; key < buckets; ++key) starts[key + 1] += starts[key];
    std::copy_n(starts, buckets + 1, dataOf<uint32_t>(family.offsets));
    for (uint32_t i = 0; i < count; ++i) {
      const uint32_t place = starts[keys[i]]++;
      dataOf<uint32_t>(family.order)[place] = i;
      dataOf<uint32_t>(family.inverse)[i] = place;
    }
  });
}

}  // namespace scoria::cpu
