#include <string_view>

#include "cpu/simd/layer_loops.h"

namespace scoria::cpu {

namespace baseline {
extern const LayerLoops kLayerLoops;
}
#ifdef __x86_64__
namespace avx2 {
extern const LayerLoops kLayerLoops;
}
namespace avx512 {
extern const LayerLoops kLayerLoops;
}
#endif

const LayerLoops& layerLoops([[maybe_unused]] const Simd& simd) {
#ifdef __x86_64__
  if (std::string_view(simd.name) == "avx512") return avx512::kLayerLoops;
  if (std::string_view(simd.name) == "avx2") return avx2::kLayerLoops;
#endif
  return baseline::kLayerLoops;
}

}  // namespace scoria::cpu
