#include "cpu/evaluator.h"
#include "cpu/kernels.h"

namespace scoria::cpu {

void run(const Machine& machine, const Kernel& kernel, const Pointwise& /*family*/) {
  const Sweep& sweep = kernel.sweep;
  const int rank = sweep.shape.size();
  const TileAxes axes = TileAxes::of(sweep);
  const Script script(machine.simd, sweep, axes);
  const Tiling tiling(sweep, axes, script.capacity);
  const int64_t cost = tiling.tileElements() * ceilDiv(std::ssize(script.steps), 8);
  machine.pool.forRanges(tiling.count(0, rank), cost, [&](int64_t begin, int64_t end, Workspace& space) {
    Evaluator evaluator(script, space, isStreamed(sweep));
    Dims origin = sweep.shape;
    tiling.place(origin, 0, rank, begin);
    for (int64_t tile = begin; tile < end; ++tile, tiling.advance(origin, 0, rank)) {
      evaluator.run(origin, tiling.rows(origin), tiling.cols(origin));
    }
  });
}

}  // namespace scoria::cpu
