// Chooses the kernels for quantised weights. They need more of a processor than the rest of their instruction set does.
#include <string_view>

#include "cpu/simd/quantized.h"

#ifdef __aarch64__
#include <sys/auxv.h>
#endif

namespace scoria::cpu {

namespace baseline {
QuantizedKernels kernelsFor(Format format);
}
#ifdef __x86_64__
namespace avx2 {
QuantizedKernels kernelsFor(Format format);
}
namespace avx512 {
QuantizedKernels kernelsFor(Format format);
}
#endif

namespace {

using Table = std::array<QuantizedKernels, static_cast<size_t>(Format::MXFP4) + 1>;

template <QuantizedKernels (*kKernelsFor)(Format)>
const Table& tableOf() {
  static const Table table = [] {
    Table all{};
    for (size_t i = 0; i < all.size(); ++i) {
      all[i] = kKernelsFor(static_cast<Format>(i));
#ifdef __aarch64__
      if ((getauxval(AT_HWCAP) & HWCAP_ASIMDDP) == 0) all[i].round = nullptr;
#endif
    }
    return all;
  }();
  return table;
}

}  // namespace

const QuantizedKernels& quantizedKernels([[maybe_unused]] const Simd& simd, Format format) {
  const auto index = static_cast<size_t>(format);
#ifdef __x86_64__
  const std::string_view name = simd.name;
  if (name == "avx512" && __builtin_cpu_supports("avx512vnni")) return tableOf<avx512::kernelsFor>()[index];
  if (name != "baseline") return tableOf<avx2::kernelsFor>()[index];
#endif
  return tableOf<baseline::kernelsFor>()[index];
}

}  // namespace scoria::cpu
