#include "cpu/pointwise.h"

#include "cpu/evaluator.h"

namespace scoria::cpu {

void PreparedSweep::run(const Machine& machine) {
  const int rank = sweep_.shape.size();
  const Script& script = script_ && script_->rebind() ? *script_ : script_.emplace(machine.simd, sweep_, axes_);
  const Tiling tiling(sweep_, axes_, script.capacity);
  const int64_t cost = tiling.tileElements() * ceilDiv(std::ssize(script.steps), 8);
  machine.pool.forRanges(tiling.count(0, rank), cost, [&](int64_t begin, int64_t end, Workspace& space) {
    Evaluator evaluator(script, space, isStreamed(sweep_));
    Dims origin = sweep_.shape;
    tiling.place(origin, 0, rank, begin);
    for (int64_t tile = begin; tile < end; ++tile, tiling.advance(origin, 0, rank)) {
      evaluator.run(origin, tiling.rows(origin), tiling.cols(origin));
    }
  });
}

void run(const Machine& machine, const Kernel& kernel, const Pointwise& /*family*/) {
  PreparedSweep(kernel.sweep).run(machine);
}

}  // namespace scoria::cpu
