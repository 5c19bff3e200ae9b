#include "cpu/team.h"

#include "kernel/rounding.h"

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
  // A thread that keeps to its own rows finds them in its cache, which repays unpacking the weights again.
  const int64_t cuts = std::min(ceilDiv(threads, std::ssize(groups)), shape[1] / 96);
  const int64_t most =
      ceilDiv(shape[1], std::max<int64_t>(cuts, 1) * ceilDiv(shape[1], 576 * std::max<int64_t>(cuts, 1)));
  if (shape[1] <= most) return groups;
  std::vector<Task> bands;
  for (Task band : groups) {
    const Range rows = band.rows;
    const int64_t step = roundUp(ceilDiv(lengthOf(rows), ceilDiv(lengthOf(rows), most)), 2);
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
  if (gemm->right.format == Format::BF16 && roundsFactors(kernel)) return nullptr;
  if (const int64_t depth = gemm->b.depth.count(); depth == 0 || depth % kPiece != 0) return nullptr;
  const int64_t groups = gemm->grouping == Grouping::Rows ? gemm->b.batch.count() : 1;
  // A few rows go at the speed of memory without being rounded to BF16.
  const bool widens = !gemm->steady && gemm->right.format == Format::BF16 && gemm->a.outer.count() <= 2 * groups;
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

// Cuts the work into a part for each thread, and each part into runs of pieces. A part's runs take a half of it, a
// quarter and so on, so that a thread that has finished can take a little of another's.
class Team::Schedule {
 public:
  struct Piece {
    Task task;
    int member;
  };
  std::vector<Piece> pieces;
  int64_t parts = 1;
  int64_t rounds = 1;
  std::vector<size_t> starts;  // of the runs, part after part

  Schedule(const Team& team, const Products& products, int64_t threads) {
    constexpr double kLeastWork = 1 << 19;  // that is worth taking by itself
    const int together = team.inStep_ ? team.size_ : 1;
    std::vector<Piece> bands;
    double total = 0;
    for (int member = 0; member < team.size_; member += together) {
      for (const Task& band : listBands(team.first_[member], threads)) {
        bands.push_back({band, member});
        total += workOf(band) * together;
      }
    }
    if (bands.size() > static_cast<size_t>(team.size_) && gemmOf(*team.first_).grouping == Grouping::None)
      std::ranges::stable_sort(bands, {},
                               [](const Piece& band) { return std::pair(band.task.batch, band.task.rows.begin); });
    const auto worthwhile = static_cast<int64_t>(std::min(total / kLeastWork, 1e9));
    parts = std::clamp<int64_t>(worthwhile, 1, threads);
    if (parts > 1) rounds = std::min<int64_t>(std::bit_width(static_cast<uint64_t>(worthwhile / parts)), 6);

    pieces.reserve(2 * parts * rounds * together);
    starts.reserve(parts * rounds + 1);
    double done = 0, runEnd = 0;
    for (auto [task, first] : bands) {
      const int64_t width = task.cols.end;
      const double perColumn = workOf(task) * together / static_cast<double>(width);
      int64_t most = width;
      for (int i = first; i < first + together; ++i) most = std::min(most, products[i]->blockCols(lengthOf(task.rows)));
      for (int64_t col = 0; col < width; col = task.cols.end) {
        while (runEnd - done < perColumn * kColumnUnit / 2 && std::ssize(starts) < parts * rounds)
          runEnd = total * startRun();
        const bool last = std::ssize(starts) == parts * rounds;
        const auto room = static_cast<int64_t>(std::min((runEnd - done) / perColumn, 1e15)) + kColumnUnit / 2;
        const int64_t wanted =
            last ? width - col : std::min(std::max(room / kColumnUnit, int64_t{1}) * kColumnUnit, width - col);
        task.cols = {col, std::min(col + roundUp(ceilDiv(wanted, ceilDiv(wanted, most)), kColumnUnit), width)};
        for (int i = first; i < first + together; ++i) pieces.push_back({task, i});
        done += perColumn * static_cast<double>(lengthOf(task.cols));
      }
    }
    starts.resize(parts * rounds + 1, pieces.size());
  }

 private:
  // Returns the share of all the work that is done when the run ends.
  double startRun() {
    const int64_t part = std::ssize(starts) / rounds, round = std::ssize(starts) % rounds;
    starts.push_back(pieces.size());
    const double rest = round + 1 < rounds ? 1.0 / static_cast<double>(2 << round) : 0;
    return (static_cast<double>(part + 1) - rest) / static_cast<double>(parts);
  }
};

Team::Weights Team::firstWeights(int64_t thread, int64_t threads, int64_t mostBytes) const {
  const Gemm& first = gemmOf(*first_);
  if (first.grouping != Grouping::None || first.a.batch.count() * first.a.outer.count() > 8) return {};
  int64_t total = 0;
  for (const Kernel& member : members().first(inStep_ ? 1 : size_)) total += member.sweep.shape[2];
  int64_t col = total * thread / threads;
  const Kernel* member = first_;
  for (; col >= member->sweep.shape[2]; ++member) col -= member->sweep.shape[2];
  const Gemm& gemm = gemmOf(*member);
  const int64_t stride = gemm.right.bytesOf(gemm.b.outer.strides[0]);
  const int64_t cols = std::min(member->sweep.shape[2] - col, total / threads);
  const int64_t start = gemm.right.bytesOf(gemm.right.layout.offset) + col * stride;
  return {gemm.right.buffer, {start, start + std::min(cols * stride, mostBytes)}};
}

Team::Weights Team::leadingWeights(int64_t mostBytes) const {
  const Gemm& gemm = gemmOf(*first_);
  if (gemm.grouping != Grouping::None || gemm.a.outer.count() <= 16) return {};
  const Range all = gemm.right.byteSpan();
  return {gemm.right.buffer, {all.begin, std::min(all.end, all.begin + mostBytes)}};
}

bool Team::run(const Machine& machine, std::span<const ComingBytes> afterwards, ComingBytes following) const {
  const LeftRows left(gemmOf(*first_));
  const int64_t pieces = left.depth() / kPiece;

  // Members share their rounded rows, unless their formats want other terms.
  std::array<int64_t, kMostMembers> offsets{};
  std::array<bool, kMostMembers> owns{};
  int64_t bytes = 0;
  for (int i = 0; i < size_; ++i) {
    const auto alike = [&](const QuantizedKernels* other) {
      return other->round == kernels_[i]->round && other->coding == kernels_[i]->coding;
    };
    const int64_t earliest = std::ranges::find_if(kernels_, alike) - kernels_.begin();
    owns[i] = earliest == i;
    offsets[i] = owns[i] ? bytes : offsets[earliest];
    if (owns[i]) bytes += roundUp((left.count() + 1) * pieces * kernels_[i]->roundedBytes, kCacheLine);
  }
  const Lease memory(machine.scratch, bytes);
  const auto rowOf = [&](int member, int64_t index) {
    return reinterpret_cast<std::byte*>(memory.address) + offsets[member] +
           index * pieces * kernels_[member]->roundedBytes;
  };
  std::atomic<bool> fits = true;
  left.forEach(machine.pool, [&](int64_t index, const float* row) {
    for (int i = 0; i < size_; ++i) {
      if (owns[i] && !kernels_[i]->round(rowOf(i, index), row, pieces, kernels_[i]->coding)) fits = false;
    }
  });
  if (!fits) return false;

  Products products;
  for (int i = 0; i < size_; ++i) {
    if (left.areTable()) std::memset(rowOf(i, left.count()), 0, pieces * kernels_[i]->roundedBytes);
    products[i].emplace(machine, first_[i], *kernels_[i], left, rowOf(i, 0));
  }
  const Schedule schedule(*this, products, machine.pool.threads());
  const int64_t parts = schedule.parts, rounds = schedule.rounds;
  const auto runPieces = [&products, all = std::span(schedule.pieces), starts = schedule.starts.data(), parts, rounds,
                          rounded = ComingBytes{rowOf(0, 0), rowOf(0, 0) + std::min<int64_t>(bytes, 4096)},
                          members = size_,
                          last = TaskWeights{parts == 1 ? following : ComingBytes{}}](int64_t index, Workspace& space) {
    const int64_t run = index % parts * rounds + index / parts;
    if (index > 0 && index < parts) {
      // The caller has just written all this. Asking for it at once spares a wait for each line in turn.
      memoryOf(all.data(), std::min<size_t>(all.size(), 32)).fetchAll();
      memoryOf(products.data(), members).fetchAll();
      ComingBytes(rounded).fetchAll();
    }
    std::array<std::optional<RoundedProduct::Worker>, kMostMembers> workers;
    const size_t partEnd = starts[roundUp(run + 1, rounds)];
    for (size_t i = starts[run]; i < starts[run + 1]; ++i) {
      const auto& [task, member] = all[i];
      if (!workers[member]) workers[member].emplace(*products[member], space);
      workers[member]->run(task, i + 1 < partEnd ? products[all[i + 1].member]->weightsOf(all[i + 1].task) : last);
    }
  };
  machine.pool.forEach(parts * rounds, runPieces, afterwards);
  return true;
}

}  // namespace scoria::cpu
