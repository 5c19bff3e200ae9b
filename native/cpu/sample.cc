// Draws from rows of logits without sorting them. Blocks whose peak rules them out are never looked at again.
#include <cmath>
#include <numeric>

#include "cpu/kernels.h"

namespace scoria::cpu {
namespace {

constexpr int64_t kBlock = 128;
// The histogram of weights has 32 bins for each halving, from 1 down. The last takes all that are smaller.
constexpr int kBinShift = 18;
constexpr int32_t kBins = 1024;
constexpr int32_t kOneBits = 0x3f800000;

int32_t binOf(float weight) { return std::min((kOneBits - std::bit_cast<int32_t>(weight)) >> kBinShift, kBins - 1); }
float heaviestIn(int32_t bin) { return std::bit_cast<float>(kOneBits - (bin << kBinShift)); }

struct Candidate {
  float logit;
  int32_t index;

  bool operator<(const Candidate& other) const {
    return logit != other.logit ? logit > other.logit : index < other.index;
  }
};

// A candidate, and the weight of all up to and with it.
struct Reached {
  int64_t index;
  double weight;
};

class Row {
 public:
  Row(const Simd& simd, const Sample& sample, Workspace& space)
      : simd_(simd),
        sample_(sample),
        n_(sample.logits.layout.shape[1]),
        blocks_(ceilDiv(n_, kBlock)),
        peaks_(space.take<float>(blocks_)),
        totals_(space.take<float>(blocks_)),
        weights_(space.take<float>(n_)),
        candidates_(space.take<Candidate>(n_)) {}

  int64_t draw(const float* logits, float u) {
    logits_ = logits;
    foldBlocks(Combiner::Max, peaks_, logits);
    simd_.fold(Combiner::Max, DType::F32)(&top_, peaks_, 1, blocks_);
    if (sample_.strict && !std::isfinite(top_)) return -1;
    const auto isTop = [&](float x) { return x == top_ || std::isnan(x); };
    if (!sample_.state) {
      const int64_t block = std::find_if(peaks_, peaks_ + blocks_, isTop) - peaks_;
      return std::find_if(logits + block * kBlock, logits + n_, isTop) - logits;
    }
    if (!std::isfinite(top_)) {
      // NaN and infinities count as the largest, and take all the weight. They become the only finite logits.
      std::transform(logits, logits + n_, weights_, [&](float x) { return isTop(x) ? 0 : -INFINITY; });
      const std::vector<float> finite(weights_, weights_ + n_);
      return draw(finite.data(), u);
    }
    if (sample_.topK > 0 && 2 * sample_.topK <= blocks_) return drawFromBest(u);
    weigh(weights_, logits, n_);
    return sample_.sorts() ? drawByBins(u) : drawInOrder(u);
  }

 private:
  Range blockAt(int64_t block) const { return {block * kBlock, std::min((block + 1) * kBlock, n_)}; }

  void foldBlocks(Combiner combiner, float* folds, const float* x) const {
    const Fold fold = simd_.fold(combiner, DType::F32);
    if (n_ >= kBlock) fold(folds, x, n_ / kBlock, kBlock);
    if (n_ % kBlock != 0) fold(folds + blocks_ - 1, x + n_ - n_ % kBlock, 1, n_ % kBlock);
  }

  void weigh(float* weights, const float* logits, int64_t n) {
    float temperature = sample_.temperature;
    const std::array<Link, 6> links{{{Link::Load, false, const_cast<float*>(logits)},
                                     {Link::Sub, true, &top_},
                                     {Link::Div, true, &temperature},
                                     {Link::Exp},
                                     {Link::Store, false, weights},
                                     {Link::End}}};
    simd_.chain(links.data(), 1, n);
  }

  double totalWeight() {
    foldBlocks(Combiner::Add, totals_, weights_);
    return std::accumulate(totals_, totals_ + blocks_, 0.0);
  }

  // The bars are F32 products, as the op documents them. A search ends at the first weight above its bar.
  static double barForShare(double weight, float share) {
    return std::nextafter(static_cast<double>(static_cast<float>(weight) * share), -1);
  }
  static double barForDraw(double weight, float u) { return static_cast<float>(weight) * u; }

  int64_t drawInOrder(float u) {
    for (int64_t i = 0; sample_.minP > 0 && i < n_; i += kBlock) {
      float* block = weights_ + i;
      const auto drop = [least = sample_.minP](float weight) { return weight < least ? 0 : weight; };
      // A fixed length is what the compiler vectorises.
      if (i + kBlock <= n_) std::transform(block, block + kBlock, block, drop);
      else std::transform(block, weights_ + n_, block, drop);
    }
    double bar = barForDraw(totalWeight(), u);
    const Range block = blockAt(passWeights(totals_, blocks_, bar));
    return block.begin + passWeights(weights_ + block.begin, lengthOf(block), bar);
  }

  // Finds the first weight that takes the sum above the bar, and lowers the bar by those before it. Rounding may leave
  // the sum short, and then the last that is not zero wins.
  template <class T>
  static int64_t passWeights(const T* weights, int64_t n, double& bar) {
    while (n > 1 && weights[n - 1] == 0) --n;
    int64_t i = 0;
    for (; i + 1 < n && (weights[i] <= bar || weights[i] == 0); ++i) bar -= weights[i];
    return i;
  }

  // The first of the candidates, in their order, at which the weight passes the bar. Each step halves them.
  Reached select(std::span<Candidate> rest, double before, double bar) const {
    while (rest.size() > 1) {
      const size_t half = rest.size() / 2;
      std::nth_element(rest.begin(), rest.begin() + static_cast<int64_t>(half), rest.end());
      double through = before;
      for (const Candidate& candidate : rest.first(half)) through += weights_[candidate.index];
      const bool passes = through > bar || weights_[rest[half].index] == 0;
      rest = passes ? rest.first(half) : rest.subspan(half);
      if (!passes) before = through;
    }
    return {rest[0].index, before + weights_[rest[0].index]};
  }

  template <class Search>
  int64_t drawInRank(double kept, double aboveMinP, float u, const Search& search) const {
    if (sample_.topP < 1) kept = search(barForShare(kept, sample_.topP)).weight;
    kept = std::min(kept, aboveMinP);
    return search(std::min(barForDraw(kept, u), kept * (1 - 0x1p-40))).index;
  }

  int64_t drawFromBest(float u) {
    const int64_t k = sample_.topK;
    // At least k logits reach the kth highest peak.
    std::copy_n(peaks_, blocks_, totals_);
    std::nth_element(totals_, totals_ + k - 1, totals_ + blocks_, std::greater());
    const float floor = totals_[k - 1];
    Candidate* end = candidates_;
    for (int64_t block = 0; block < blocks_; ++block) {
      if (peaks_[block] < floor) continue;
      for (auto [i, stop] = blockAt(block); i < stop; ++i) {
        if (logits_[i] >= floor) *end++ = {logits_[i], static_cast<int32_t>(i)};
      }
    }
    std::nth_element(candidates_, candidates_ + k - 1, end);
    const std::span best(candidates_, k);
    std::vector<float> weights(k);
    std::ranges::transform(best, weights.begin(), &Candidate::logit);
    weigh(weights.data(), weights.data(), k);
    double total = 0, aboveMinP = 0;
    for (int64_t i = 0; i < k; ++i) {
      total += weights_[best[i].index] = weights[i];
      aboveMinP += weights[i] >= sample_.minP ? weights[i] : 0;
    }
    return drawInRank(total, aboveMinP, u, [&](double bar) { return select(best, 0, bar); });
  }

  // Calls f with each index whose weight is above the bound, in the blocks that have any.
  template <class F>
  void forEachAbove(float bound, const F& f) const {
    for (int64_t block = 0; block < blocks_; ++block) {
      if (peaks_[block] <= bound) continue;
      for (auto [i, stop] = blockAt(block); i < stop; ++i) f(i);
    }
  }

  std::span<Candidate> candidatesIn(int32_t bin) const {
    const float high = heaviestIn(bin), low = bin + 1 < kBins ? heaviestIn(bin + 1) : 0;
    Candidate* end = candidates_;
    for (int64_t block = 0; block < blocks_; ++block) {
      if (peaks_[block] <= low) continue;
      const auto [begin, stop] = blockAt(block);
      for (int64_t run = begin; run < stop; run += 16) {
        int found = run + 16 > stop;
        if (found == 0) {
          for (int64_t i = 0; i < 16; ++i) found |= (weights_[run + i] > low) & (weights_[run + i] <= high);
        }
        for (int64_t i = run; found != 0 && i < std::min(run + 16, stop); ++i) {
          if (weights_[i] > low && weights_[i] <= high) *end++ = {logits_[i], static_cast<int32_t>(i)};
        }
      }
    }
    return {candidates_, end};
  }

  // Fills the bins, and returns the weight of the top k.
  double fillCounting(std::array<double, kBins>& bins) const {
    std::array<int32_t, kBins> counts{};
    forEachAbove(0, [&](int64_t i) {
      const int32_t bin = binOf(weights_[i]);
      bins[bin] += weights_[i];
      ++counts[bin];
    });
    double kept = 0;
    int64_t left = sample_.topK;
    int32_t bin = 0;
    for (; bin + 1 < kBins && counts[bin] < left; ++bin) {
      kept += bins[bin];
      left -= counts[bin];
    }
    const std::span<Candidate> last = candidatesIn(bin);
    left = std::min<int64_t>(left, std::ssize(last));
    std::nth_element(last.begin(), last.begin() + left, last.end());
    for (const Candidate& candidate : last.first(left)) kept += weights_[candidate.index];
    return kept;
  }

  int64_t drawByBins(float u) {
    double total = totalWeight();
    foldBlocks(Combiner::Max, peaks_, weights_);
    // Even all of the weights below this one could not make up what top-p leaves out.
    const auto negligible = static_cast<float>(total * std::max(1 - sample_.topP, 0.0F) / static_cast<double>(2 * n_));
    std::array<double, kBins> bins{};
    if (sample_.topK > 0) total = fillCounting(bins);
    else forEachAbove(negligible, [&](int64_t i) { bins[binOf(weights_[i])] += weights_[i]; });
    double aboveMinP = sample_.minP > 0 ? 0 : total;
    if (sample_.minP > 0) {
      forEachAbove(std::nextafter(sample_.minP, 0.0F),
                   [&](int64_t i) { aboveMinP += weights_[i] >= sample_.minP ? weights_[i] : 0; });
    }
    return drawInRank(total, aboveMinP, u, [&](double bar) {
      double rest = bar;
      const auto bin = static_cast<int32_t>(passWeights(bins.data(), kBins, rest));
      return select(candidatesIn(bin), std::accumulate(bins.begin(), bins.begin() + bin, 0.0), bar);
    });
  }

  const Simd& simd_;
  const Sample& sample_;
  const int64_t n_;
  const int64_t blocks_;
  float* const peaks_;  // of each block's logits, and in drawByBins of its weights
  float* const totals_;
  float* const weights_;
  Candidate* const candidates_;
  const float* logits_ = nullptr;
  float top_ = 0;
};

}  // namespace

void run(const Machine& machine, const Kernel& /*kernel*/, const Sample& family) {
  const int64_t rows = family.logits.layout.shape[0], n = family.logits.layout.shape[1];
  std::array<float, Sample::kMostRows> draws{};
  if (family.state) {
    const uint64_t* state = dataOf<uint64_t>(family.state);
    machine.simd.philox({}, state[0], state[1] * static_cast<uint64_t>(ceilDiv(rows, 4)), draws.data(), rows);
  }
  machine.pool.forRanges(rows, n, [&](int64_t begin, int64_t end, Workspace& space) {
    Row sampler(machine.simd, family, space);
    // A search trusts what an earlier pass found, while another thread may overwrite the logits.
    auto* copy = space.take<float>(n);
    for (int64_t row = begin; row < end; ++row) {
      std::copy_n(dataOf<const float>(family.logits) + row * n, n, copy);
      dataOf<int32_t>(family.result)[row] = static_cast<int32_t>(sampler.draw(copy, draws[row]));
    }
  });
}

}  // namespace scoria::cpu
