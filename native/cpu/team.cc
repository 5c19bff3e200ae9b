#include "cpu/team.h"

#include <deque>

#include "cpu/rounded_product.h"

namespace scoria::cpu {
namespace {

const Gemm& gemmOf(const Kernel& kernel) { return std::get<Gemm>(kernel.family); }

// By address, since a plan's buffers share an arena.
bool overlap(const Operand& a, const Operand& b) {
  const auto reach = [](const Operand& x) {
    const Range span = x.byteSpan();
    const auto base = static_cast<int64_t>(x.buffer->address);
    return Range{base + span.begin, base + span.end};
  };
  return a && b && reach(a).overlaps(reach(b));
}

bool sameRows(const Gemm& a, const Gemm& b) {
  const auto same = [](const Operand& x, const Operand& y) { return x ? x.sameView(y) : !y; };
  return a.left.sameView(b.left) && a.a.batch.sameElements(b.a.batch) && a.a.outer.sameElements(b.a.outer) &&
         a.a.depth.sameElements(b.a.depth) && a.grouping == b.grouping && same(a.offsets, b.offsets) &&
         same(a.picks, b.picks);
}

// Whole-width tasks, with so few rows that these stay in a cache, and that there is work for every thread.
std::vector<Task> listBands(const Kernel& kernel, int64_t threads) {
  const Gemm& gemm = gemmOf(kernel);
  const Dims& shape = kernel.sweep.shape;
  std::vector<Task> groups;
  if (gemm.grouping == Grouping::Rows) groups = listGroups(kernel, gemm);
  for (int64_t batch = 0; gemm.grouping == Grouping::None && batch < shape[0]; ++batch) {
    groups.push_back({{batch, {0, shape[1]}, {0, shape[2]}}, batch, {0, gemm.a.depth.count()}});
  }
  const int64_t cuts = ceilDiv(4 * threads, std::ssize(groups) * ceilDiv(shape[2], kColumnUnit));
  const int64_t most = std::clamp<int64_t>(roundUp(ceilDiv(shape[1], cuts), 48), 96, 576);
  if (shape[1] <= most) return groups;
  std::vector<Task> bands;
  for (Task band : groups) {
    const Range rows = band.rows;
    const int64_t step = roundUp(ceilDiv(lengthOf(rows), ceilDiv(lengthOf(rows), most)), 48);
    for (int64_t row = rows.begin; row < rows.end; row += step) {
      band.rows = {row, std::min(row + step, rows.end)};
      bands.push_back(band);
    }
  }
  return bands;
}

}  // namespace

const QuantizedKernels* roundedKernelsFor(const Simd& simd, const Kernel& kernel) {
  const auto* gemm = std::get_if<Gemm>(&kernel.family);
  if (gemm == nullptr || !gemm->right.isEncoded() || gemm->b.depth.strides[0] != 1) return nullptr;
  if (const int64_t depth = gemm->b.depth.count(); depth == 0 || depth % kPiece != 0) return nullptr;
  const int64_t groups = gemm->grouping == Grouping::Rows ? gemm->b.batch.count() : 1;
  // A few rows go at the speed of memory without being rounded to BF16.
  const bool widens = gemm->right.format == Format::BF16 && gemm->a.outer.count() <= 2 * groups;
  const QuantizedKernels& kernels = quantizedKernels(simd, widens ? Format::Dense : gemm->right.format);
  return kernels.round != nullptr ? &kernels : nullptr;
}

Team::Team(const Kernel& first, const QuantizedKernels& kernels) : first_(&first) { kernels_[0] = &kernels; }

bool Team::admit(const Kernel& next, const QuantizedKernels& kernels) {
  const Gemm& gemm = gemmOf(next);
  if (size_ == kMostMembers || !sameRows(gemmOf(*first_), gemm) || gemm.diagonal || gemmOf(*first_).diagonal)
    return false;
  bool meets = false, aligned = true;
  for (const Kernel& member : members()) {
    aligned &= member.sweep.shape == next.sweep.shape;
    for (const Operand& earlier : member.sweep.operands) {
      bool spoils = false;
      forEachNamedOperand(next, [&](const Operand& factor) { spoils |= earlier.writes() && overlap(earlier, factor); });
      if (spoils) return false;
      for (const Operand& later : next.sweep.operands) {
        if (!(earlier.writes() || later.writes()) || !overlap(earlier, later)) continue;
        meets = true;
        aligned &= earlier.sameView(later) && !earlier.picks();
      }
    }
    for (const Operand& later : next.sweep.operands) {
      if (later.writes() && overlap(later, gemmOf(member).right)) return false;
    }
  }
  if ((meets || inStep_) && !(aligned && (inStep_ || size_ == 1))) return false;
  inStep_ |= meets;
  kernels_[size_++] = &kernels;
  return true;
}

// Cuts the work into runs of pieces, a run for a thread to take. They shrink toward the end, to share the work evenly.
class Team::Schedule {
 public:
  struct Piece {
    Task task;
    int member;
  };
  std::vector<Piece> pieces;
  std::vector<size_t> starts;

  Schedule(const Team& team, const std::deque<RoundedProduct>& products, int64_t threads) {
    constexpr double kLeastWork = 1 << 19;  // that is worth taking by itself
    const int together = team.inStep_ ? team.size_ : 1;
    std::vector<Piece> bands;
    double left = 0, room = 0;
    for (int member = 0; member < team.size_; member += together) {
      for (const Task& band : listBands(team.first_[member], threads)) {
        bands.push_back({band, member});
        left += workOf(band) * together;
      }
    }
    pieces.reserve(32);
    starts.reserve(16);
    for (auto [task, first] : bands) {
      const int64_t width = task.cols.end;
      const double perColumn = workOf(task) * together / static_cast<double>(width);
      int64_t most = width;
      for (int i = first; i < first + together; ++i) most = std::min(most, products[i].blockCols(lengthOf(task.rows)));
      for (int64_t col = 0; col < width; col = task.cols.end) {
        if (room <= 0) {
          starts.push_back(pieces.size());
          room = threads == 1 ? 2 * left : std::max(left / (1.5 * static_cast<double>(threads)), kLeastWork);
        }
        const auto wanted = static_cast<int64_t>(std::min(room / perColumn + 1, static_cast<double>(width - col)));
        task.cols = {col, std::min(col + roundUp(ceilDiv(wanted, ceilDiv(wanted, most)), kColumnUnit), width)};
        for (int i = first; i < first + together; ++i) pieces.push_back({task, i});
        room -= perColumn * static_cast<double>(lengthOf(task.cols));
        left -= perColumn * static_cast<double>(lengthOf(task.cols));
      }
    }
    starts.push_back(pieces.size());
  }
};

bool Team::run(const Machine& machine) const {
  const LeftRows left(gemmOf(*first_));
  const int64_t pieces = left.depth() / kPiece;

  // Members share their rounded rows, unless their formats want other terms.
  std::array<int64_t, kMostMembers> offsets{};
  std::array<bool, kMostMembers> rounds{};
  int64_t bytes = 0;
  for (int i = 0; i < size_; ++i) {
    const auto alike = [&](const QuantizedKernels* other) {
      return other->round == kernels_[i]->round && other->coding == kernels_[i]->coding;
    };
    const int64_t earliest = std::ranges::find_if(kernels_, alike) - kernels_.begin();
    rounds[i] = earliest == i;
    offsets[i] = rounds[i] ? bytes : offsets[earliest];
    if (rounds[i]) bytes += roundUp((left.count() + 1) * pieces * kernels_[i]->roundedBytes, kCacheLine);
  }
  const Lease memory(machine.scratch, bytes);
  const auto rowOf = [&](int member, int64_t index) {
    return reinterpret_cast<std::byte*>(memory.address) + offsets[member] +
           index * pieces * kernels_[member]->roundedBytes;
  };
  std::atomic<bool> fits = true;
  left.forEach(machine.pool, [&](int64_t index, const float* row) {
    for (int i = 0; i < size_; ++i) {
      if (rounds[i] && !kernels_[i]->round(rowOf(i, index), row, pieces, kernels_[i]->coding)) fits = false;
    }
  });
  if (!fits) return false;

  std::deque<RoundedProduct> products;
  for (int i = 0; i < size_; ++i) {
    if (left.areTable()) std::memset(rowOf(i, left.count()), 0, pieces * kernels_[i]->roundedBytes);
    products.emplace_back(machine, first_[i], *kernels_[i], left, rowOf(i, 0));
  }
  const Schedule schedule(*this, products, machine.pool.threads());
  machine.pool.forEach(std::ssize(schedule.starts) - 1, [&](int64_t run, Workspace& space) {
    std::array<std::optional<RoundedProduct::Worker>, kMostMembers> workers;
    const std::span taken(&schedule.pieces[schedule.starts[run]], schedule.starts[run + 1] - schedule.starts[run]);
    for (size_t i = 0; i < taken.size(); ++i) {
      const auto& [task, member] = taken[i];
      if (!workers[member]) workers[member].emplace(products[member], space);
      workers[member]->run(
          task, i + 1 < taken.size() ? products[taken[i + 1].member].weightsOf(taken[i + 1].task) : TaskWeights{});
    }
  });
  return true;
}

}  // namespace scoria::cpu
