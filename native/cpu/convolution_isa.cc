// Finds the convolution's loops for the instruction set that was chosen.
#include <string_view>

#include "cpu/convolution.h"

namespace scoria::cpu {

namespace baseline {
extern const ConvolutionLoops kConvolutionLoops;
}
namespace avx2 {
extern const ConvolutionLoops kConvolutionLoops;
}
namespace avx512 {
extern const ConvolutionLoops kConvolutionLoops;
}

const ConvolutionLoops& convolutionLoopsOf([[maybe_unused]] const Simd& simd) {
#ifdef __x86_64__
  if (simd.name == std::string_view("avx512")) return avx512::kConvolutionLoops;
  if (simd.name == std::string_view("avx2")) return avx2::kConvolutionLoops;
#endif
  return baseline::kConvolutionLoops;
}

}  // namespace scoria::cpu
