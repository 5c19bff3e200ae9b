#include "cpu/kernels.h"

namespace scoria::cpu {

void run(const Machine& machine, const Kernel& /*kernel*/, const Philox& family) {
  const uint64_t seed = dataOf<uint64_t>(family.state)[0];
  const uint64_t round = dataOf<uint64_t>(family.state)[1];
  const Operand& out = family.result;
  const int64_t count = out.layout.count();
  const int64_t perCounter = family.kind == Philox::Normal ? 2 : 4;
  const uint64_t base = round * static_cast<uint64_t>(ceilDiv(count, perCounter));
  machine.pool.forRanges(ceilDiv(count, kPhiloxBlock), 4 * kPhiloxBlock, [&](int64_t begin, int64_t end, Workspace&) {
    for (int64_t first = begin * kPhiloxBlock; first < end * kPhiloxBlock; first += kPhiloxBlock) {
      machine.simd.philox(family, seed, base + first / perCounter, dataOf(out) + first * sizeOf(out.dtype),
                          std::min(kPhiloxBlock, count - first));
    }
  });
}

}  // namespace scoria::cpu
