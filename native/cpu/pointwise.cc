#include "cpu/evaluator.h"
#include "cpu/kernels.h"
#include "cpu/layer_form.h"
#include "cpu/simd/layer_loops.h"

namespace scoria::cpu {

void run(const Machine& machine, const Kernel& kernel, const Pointwise& /*family*/) {
  const Sweep& sweep = kernel.sweep;
  if (const std::optional<PlainGelu> gelu = plainGeluOf(sweep)) {
    return machine.pool.forRanges(sweep.shape[0], 1, [&](int64_t begin, int64_t end, Workspace&) {
      const Block result{dataOf<float>(*gelu->result) + begin, 0, 1, 1, end - begin};
      machine.simd.layers->endLayer({result, dataOf<float>(*gelu->source) + begin, {}, 0, true});
    });
  }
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
