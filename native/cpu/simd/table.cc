#include "cpu/simd/vector.h"

namespace scoria::cpu::SCORIA_ISA {

const Simd& table() {
  static const Simd simd{HWY_STR(SCORIA_ISA),
                         primitiveFor,
                         castFor,
                         halfPower,
                         boundFor,
                         runChain,
                         foldFor,
                         transferFor,
                         multiplierFor,
                         dots,
                         orderedDots,
                         multiplyBundle,
                         winograd(),
                         rowFunctions(),
                         sorters(),
                         philox,
                         &kAttentionLoops,
                         attendPages,
                         &kConvolutionLoops,
                         &kLayerLoops,
                         quantizedFor};
  return simd;
}

}  // namespace scoria::cpu::SCORIA_ISA
