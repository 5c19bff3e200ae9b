// Chooses the instruction set.
#include <string_view>

#include "cpu/simd/simd.h"
#include "os/environment.h"

namespace scoria::cpu {

namespace baseline {
const Simd& table();
}
#ifdef __x86_64__
namespace avx2 {
const Simd& table();
}
namespace avx512 {
const Simd& table();
}
#endif

namespace {

struct Choice {
  std::string_view name;
  bool runs;
  const Simd& (*table)();
};

std::vector<Choice> choicesFromBest() {
#ifdef __x86_64__
  __builtin_cpu_init();
  const bool v2 = __builtin_cpu_supports("sse4.2") && __builtin_cpu_supports("popcnt");
  const bool v3 = __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") && __builtin_cpu_supports("bmi2");
  const bool v4 = v3 && __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512bw") &&
                  __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512vl") &&
                  __builtin_cpu_supports("avx512cd");
  return {{"avx512", v4, avx512::table}, {"avx2", v3, avx2::table}, {"baseline", v2, baseline::table}};
#else
  return {{"baseline", true, baseline::table}};
#endif
}

}  // namespace

const Simd& chooseSimd() {
  const std::string wanted = os::variable("SCORIA_CPU_ISA");
  for (const Choice& choice : choicesFromBest()) {
    if (choice.runs && (wanted.empty() || wanted == choice.name)) return choice.table();
    require(wanted != choice.name, Status::NoDevice, "SCORIA_CPU_ISA asks for ", wanted, ", which this CPU lacks");
  }
  require(wanted.empty(), Status::Argument, "SCORIA_CPU_ISA is \"", wanted, "\": use baseline, avx2 or avx512");
  fail(Status::NoDevice, "this CPU lacks SSE4.2");
}

}  // namespace scoria::cpu
