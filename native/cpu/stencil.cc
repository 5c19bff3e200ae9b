// Batched GEMMs whose few rows meet overlapping patches: grouped convolutions, and the gradients of their filters.
// Packing the patches would cost more than multiplying them, so they are read where they lie.
#include <numeric>

#include "cpu/convolution.h"

namespace scoria::cpu {
namespace {

constexpr int64_t kMostStencilFilters = 16;
constexpr int64_t kMostStencilTaps = 1024;
constexpr int64_t kTaskStretches = 256;

bool stepsShortly(const Layout& places) {
  return places.shape.back() > 1 && (places.strides.back() == 1 || places.strides.back() == 2);
}

// The patches of b, as places and taps. A task is a run of stretches in one group.
class Stretches {
 public:
  // `targets` says where each place lies, and is dense along its last axis.
  Stretches(const Machine& machine, const Gemm& gemm, const Layout& places, const Layout& taps, const Layout& targets)
      : loops(*machine.simd.convolution->stencil),
        gemm_(gemm),
        step_(places.strides.back()),
        length_(std::gcd(places.shape.back(), targets.shape.back())),
        count_(places.count() / length_ * ceilDiv(length_, loops.lanes)),
        memory_(machine.scratch, count_ * int64_t{sizeof(Stretch)}),
        readable_(readableOf(gemm.right)),
        parts(ceilDiv(count_, kTaskStretches)) {
    for (int64_t tap = 0; tap < taps.count(); ++tap) taps_.push_back(taps.locate(tap));
    lastTap_ = std::ranges::max(taps_);
    Stretch* next = stretches();
    for (int64_t row = 0; row < places.count(); row += length_) {
      const int64_t source = places.locate(row), place = targets.locate(row);
      for (int64_t i = 0; i < length_; i += loops.lanes) {
        *next++ = {static_cast<int32_t>(source + i * step_), static_cast<int32_t>(place + i),
                   static_cast<int32_t>(std::min(loops.lanes, length_ - i))};
      }
    }
  }

  static int64_t readableOf(const Operand& operand) { return operand.layout.span().end - operand.layout.offset; }

  int64_t cost() const { return count_ / parts * loops.lanes * gemm_.a.outer.count(); }

  Stencil stencilOf(int64_t task) const {
    const int64_t start = gemm_.b.batch.locate(task / parts);
    const Range some = evenPart({0, count_}, parts, task % parts);
    return {dataOf<float>(gemm_.right) + start,
            readable_ - start,
            step_,
            taps_,
            lastTap_,
            {stretches() + some.begin, stretches() + some.end}};
  }

  const StencilLoops& loops;

 private:
  Stretch* stretches() const { return reinterpret_cast<Stretch*>(memory_.address); }

  const Gemm& gemm_;
  const int64_t step_;
  const int64_t length_;
  const int64_t count_;
  const Lease memory_;
  const int64_t readable_;
  std::vector<int64_t> taps_;
  int64_t lastTap_;

 public:
  const int64_t parts;  // of a group
};

void slideFilters(const Machine& machine, const Kernel& kernel, const Gemm& gemm) {
  const Stretches patches(machine, gemm, gemm.b.outer, gemm.b.depth, Layout::dense({gemm.b.outer.count()}));
  const Epilogue epilogue(machine.simd, kernel, gemm);
  const Operand* direct = epilogue.directTarget();
  const int64_t filters = gemm.a.outer.count(), depth = gemm.a.depth.count();
  const int64_t blocked = filters - filters % kStencilFilters;
  // Where each weight comes from, in the order in which they are used.
  std::vector<int64_t> offsets;
  for (int64_t first = 0, some = 0; first < filters; first += some) {
    some = first < blocked ? kStencilFilters : 1;
    for (int64_t i = 0; i < some * depth; ++i)
      offsets.push_back(gemm.a.outer.locate(first + i % some) + gemm.a.depth.locate(i / some));
  }
  const auto work = [&](int64_t begin, int64_t end, Workspace& space) {
    auto* weights = space.take<float>(filters * depth);
    auto* sums = space.take<float>(direct != nullptr ? 0 : filters * kTaskStretches * patches.loops.lanes);
    std::optional<Epilogue::Finisher> finisher;
    if (direct == nullptr) finisher.emplace(epilogue, space);
    for (int64_t task = begin; task < end; ++task) {
      const int64_t group = task / patches.parts;
      const float* given = dataOf<float>(gemm.left) + gemm.a.batch.locate(group);
      std::ranges::transform(offsets, weights, [&](int64_t offset) { return given[offset]; });
      const Stencil stencil = patches.stencilOf(task);
      const Range cols{stencil.stretches.front().place,
                       stencil.stretches.back().place + stencil.stretches.back().count};
      float* results = finisher ? sums : dataOf<float>(*direct) + group * direct->layout.strides[0] + cols.begin;
      const int64_t pitch = finisher ? lengthOf(cols) : direct->layout.strides[1];
      for (int64_t first = 0, some = 0; first < filters; first += some) {
        some = first < blocked ? kStencilFilters : 1;
        patches.loops.slide(stencil, weights + first * depth, some, results + first * pitch, pitch);
      }
      if (finisher) finisher->finish({group, {0, filters}, cols}, reinterpret_cast<const std::byte*>(sums));
    }
  };
  machine.pool.forRanges(kernel.sweep.shape[0] * patches.parts, patches.cost(), work);
}

void weighTaps(const Machine& machine, const Kernel& kernel, const Gemm& gemm) {
  const Stretches patches(machine, gemm, gemm.b.depth, gemm.b.outer, gemm.a.depth);
  const int64_t groups = kernel.sweep.shape[0], filters = gemm.a.outer.count(), taps = gemm.b.outer.count();
  const int64_t results = filters * taps, readable = Stretches::readableOf(gemm.left);
  const Lease memory(machine.scratch, groups * patches.parts * results * int64_t{sizeof(float)});
  auto* partial = reinterpret_cast<float*>(memory.address);
  machine.pool.forRanges(groups * patches.parts, patches.cost(), [&](int64_t begin, int64_t end, Workspace&) {
    for (int64_t task = begin; task < end; ++task) {
      const Stencil stencil = patches.stencilOf(task);
      for (int64_t filter = 0; filter < filters; ++filter) {
        const int64_t start = gemm.a.batch.locate(task / patches.parts) + gemm.a.outer.locate(filter);
        patches.loops.weigh(stencil, dataOf<float>(gemm.left) + start, readable - start,
                            partial + task * results + filter * taps);
      }
    }
  });
  const Epilogue epilogue(machine.simd, kernel, gemm);
  machine.pool.forRanges(groups, patches.parts * results, [&](int64_t begin, int64_t end, Workspace& space) {
    Epilogue::Finisher finisher(epilogue, space);
    for (int64_t group = begin; group < end; ++group) {
      float* sums = partial + group * patches.parts * results;
      for (int64_t i = 0; i < results; ++i) {
        double total = 0;
        for (int64_t part = 0; part < patches.parts; ++part) total += sums[part * results + i];
        sums[i] = static_cast<float>(total);
      }
      finisher.finish({group, {0, filters}, {0, taps}}, reinterpret_cast<const std::byte*>(sums));
    }
  });
}

}  // namespace

bool runAsStencil(const Machine& machine, const Kernel& kernel) {
  const Gemm& gemm = std::get<Gemm>(kernel.family);
  const auto isFloats = [](const Operand& operand) {
    return operand.dtype == DType::F32 && !operand.isEncoded() && operand.layout.span().end <= kMaxElements;
  };
  const Layout &outer = gemm.b.outer, &depth = gemm.b.depth;
  if (kernel.sweep.shape[0] == 1 || kernel.sweep.shape[1] > kMostStencilFilters || depth.count() == 0) return false;
  if (gemm.grouping != Grouping::None || gemm.paired || gemm.diagonal || gemm.steady) return false;
  if (!isFloats(gemm.left) || !isFloats(gemm.right)) return false;
  // The rows of an ordinary matrix do not overlap.
  const auto reach = [](const Layout& axes) { return axes.shape.back() * axes.strides.back(); };
  const bool overlaps = outer.strides.back() < reach(depth) && depth.strides.back() < reach(outer);
  if (!overlaps) return false;
  const bool slides = stepsShortly(outer) && depth.count() <= kMostStencilTaps;
  const bool weighs = stepsShortly(depth) && outer.count() <= kMostStencilTaps && gemm.a.depth.strides.back() == 1;
  if (slides && (!weighs || outer.count() >= depth.count())) slideFilters(machine, kernel, gemm);
  else if (weighs) weighTaps(machine, kernel, gemm);
  return slides || weighs;
}

}  // namespace scoria::cpu
