// Chooses the kernels for quantised weights. They need more of a processor than the rest of their instruction set does.
#include <string_view>

#include "cpu/simd/brain_loops.h"
#include "os/environment.h"
#include "os/processor.h"

#ifdef __x86_64__
#include <cpuid.h>
#endif

namespace scoria::cpu {

#ifdef __x86_64__
namespace avx2 {
const Simd& table();
}
#endif

namespace {

struct Table {
  Table(const Simd& simd, bool tiles, bool dots) : hasTiles(tiles) {
#define X(name, number, length, bytes) kernels[number] = simd.quantized(Format::name, tiles);
    SCORIA_FORMATS(X)
#undef X
    for (QuantizedKernels& each : kernels) each.round = dots ? each.round : nullptr;
    kernels[0] = simd.quantized(Format::Dense, false);
  }

  std::array<QuantizedKernels, 64> kernels{};
  bool hasTiles;
};

#ifdef __x86_64__
bool claimTiles() {
  constexpr unsigned kBrainsTilesAndBytes = 1U << 22 | 1U << 24 | 1U << 25;
  if (!os::variable("SCORIA_CPU_ISA").empty()) return false;
  unsigned a = 0, b = 0, c = 0, d = 0;
  return __get_cpuid_count(7, 0, &a, &b, &c, &d) != 0 && (d & kBrainsTilesAndBytes) == kBrainsTilesAndBytes &&
         os::permitTiles();
}

const Table& tableFor(const Simd& simd) {
  const std::string_view name = simd.name;
  if (name == "avx512" && __builtin_cpu_supports("avx512vnni")) {
    static const Table table(simd, claimTiles(), true);
    return table;
  }
  if (name == "baseline") {
    static const Table table(simd, false, true);
    return table;
  }
  static const Table table(avx2::table(), false, true);
  return table;
}
#else
const Table& tableFor(const Simd& simd) {
#ifdef __aarch64__
  static const Table table(simd, false, os::hasByteDotProducts());
#else
  static const Table table(simd, false, false);
#endif
  return table;
}
#endif

}  // namespace

bool usesTiles(const Simd& simd) { return tableFor(simd).hasTiles; }

const QuantizedKernels& quantizedKernels(const Simd& simd, Format format) {
  return tableFor(simd).kernels[static_cast<size_t>(format)];
}

}  // namespace scoria::cpu
