// Grouped correlations with few filters in a group: see kernel/stencil.h.
#include "cpu/convolution.h"
#include "cpu/stencil_frame.h"

namespace scoria::cpu {
namespace {

// A task is one band of some neighbouring groups of an image.
void slideShortFilters(const Machine& machine, const Kernel& kernel, const Gemm& gemm) {
  const Layout &x = gemm.right.layout, &places = gemm.b.outer;
  const int64_t groups = x.shape[0], in = x.shape[2], filters = gemm.left.layout.shape[1], depth = gemm.a.depth.count();
  const StencilFrame frame(machine, gemm, places, gemm.b.depth, Layout::dense(places.shape).strides, in);
  const int64_t bands = frame.bands(), runs = ceilDiv(groups, frame.sets());
  const int64_t mostResults = frame.sets() * filters * lengthOf(frame.placesOf(0));
  const Epilogue epilogue(machine.simd, kernel, gemm);
  const Operand* direct = epilogue.directTarget();
  machine.pool.forRanges(x.shape[1] * runs * bands, mostResults, [&](int64_t begin, int64_t end, Workspace& space) {
    StencilFrame::Room room(frame, space);
    auto* sums = space.take<float>(direct != nullptr ? 0 : mostResults);
    std::optional<Epilogue::Finisher> finisher;
    if (direct == nullptr) finisher.emplace(epilogue, space);
    for (int64_t task = begin; task < end; ++task) {
      const int64_t band = task % bands, image = task / bands / runs;
      const Range some = evenPart({0, groups}, runs, task / bands % runs), cols = frame.placesOf(band);
      const float* first = dataOf<float>(gemm.right) + some.begin * x.strides[0] + image * x.strides[1];
      if (in == 1) room.fill(band, {first, x.strides[0]}, lengthOf(some));
      for (int64_t i = 0; in > 1 && i < lengthOf(some); ++i)
        room.fill(band, {first + i * x.strides[0], x.strides[2]}, in, i * in);

      const Range rows{some.begin * filters, some.end * filters};
      Pitched<float> results{sums, lengthOf(cols)};
      if (direct != nullptr) {
        const Dims& strides = direct->layout.strides;
        results = {dataOf<float>(*direct) + image * strides[0] + rows.begin * strides[1] + cols.begin, strides[1]};
      }
      frame.loops.slide(frame.stencilOf(band), {room.images, in * frame.imageFloats()}, lengthOf(some),
                        dataOf<float>(gemm.left) + rows.begin * depth, filters, results);
      if (finisher) finisher->finish({image, rows, cols}, reinterpret_cast<const std::byte*>(sums));
    }
  });
}

// Here `in` is the batch of the correlation whose filters get their gradient. A piece is one band of some of its
// images, and a task adds up a fixed run of pieces in double precision.
void weighLongFilters(const Machine& machine, const Kernel& kernel, const Gemm& gemm) {
  constexpr int64_t kPiecesInTask = 32;
  const Layout &x = gemm.right.layout, &w = gemm.left.layout;
  const int64_t groups = x.shape[0], filters = w.shape[1], places = gemm.b.outer.count(), results = filters * places;
  const StencilFrame frame(machine, gemm, gemm.b.depth, gemm.b.outer, w.strides.slice(3, w.rank()), 1);
  const int64_t bands = frame.bands(), runs = ceilDiv(x.shape[2], frame.sets());
  const int64_t parts = ceilDiv(runs * bands, kPiecesInTask), problems = x.shape[1] * groups;
  const Lease memory(machine.scratch, problems * parts * results * int64_t{sizeof(double)});
  auto* totals = reinterpret_cast<double*>(memory.address);
  const float* endOfWeights = endOf(gemm.left);
  const int64_t cost = filters * gemm.a.depth.count() / parts;
  machine.pool.forRanges(problems * parts, cost, [&](int64_t begin, int64_t end, Workspace& space) {
    StencilFrame::Room room(frame, space);
    auto* sums = space.take<float>(places);
    std::fill(totals + begin * results, totals + end * results, 0.0);
    for (int64_t task = begin; task < end; ++task) {
      const int64_t group = task / parts % groups;
      const float* images = dataOf<float>(gemm.right) + group * x.strides[0] + task / parts / groups * x.strides[1];
      const Range pieces = evenPart({0, runs * bands}, parts, task % parts);
      for (int64_t piece = pieces.begin; piece < pieces.end; ++piece) {
        const int64_t band = piece % bands;
        const Range some = evenPart({0, x.shape[2]}, runs, piece / bands);
        room.fill(band, {images + some.begin * x.strides[2], x.strides[2]}, lengthOf(some));
        const float* weights =
            dataOf<float>(gemm.left) + group * w.strides[0] + some.begin * w.strides[2] + frame.placesOf(band).begin;
        for (int64_t filter = 0; filter < filters; ++filter) {
          frame.loops.weigh(frame.stencilOf(band), {room.images, frame.imageFloats()}, lengthOf(some),
                            {weights + filter * w.strides[1], w.strides[2]}, endOfWeights, sums);
          for (int64_t i = 0; i < places; ++i) totals[task * results + filter * places + i] += sums[i];
        }
      }
    }
  });

  const Epilogue epilogue(machine.simd, kernel, gemm);
  machine.pool.forRanges(x.shape[1], groups * parts * results, [&](int64_t begin, int64_t end, Workspace& space) {
    Epilogue::Finisher finisher(epilogue, space);
    auto* sums = space.take<float>(groups * results);
    for (int64_t image = begin; image < end; ++image) {
      for (int64_t group = 0; group < groups; ++group) {
        double* first = totals + (image * groups + group) * parts * results;
        for (int64_t i = results; i < parts * results; ++i) first[i % results] += first[i];
        std::transform(first, first + results, sums + group * results,
                       [](double sum) { return static_cast<float>(sum); });
      }
      finisher.finish({image, {0, groups * filters}, {0, places}}, reinterpret_cast<const std::byte*>(sums));
    }
  });
}

}  // namespace

bool runAsStencil(const Machine& machine, const Kernel& kernel) {
  const Gemm& gemm = std::get<Gemm>(kernel.family);
  if (!isStencil(gemm)) return false;
  if (gemm.channelsLast) runDepthwise(machine, kernel);
  else if (hasLongFilters(gemm.left.layout.shape, slidingOf(gemm))) weighLongFilters(machine, kernel, gemm);
  else slideShortFilters(machine, kernel, gemm);
  return true;
}

}  // namespace scoria::cpu
