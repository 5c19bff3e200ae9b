// A 3x3 convolution by Winograd's F(2x2, 3x3): 16 multiplications for four results, where the plain sum takes 36.
// Each result still depends only on its own window.
#pragma once

#include "cpu/product.h"

namespace scoria::cpu {

// Whether the GEMM is such a convolution in F32, with unit strides, and large enough to repay the transforms.
bool suitsWinograd(const Kernel& kernel);

void runWinograd(const Machine& machine, const Kernel& kernel, const Product& product);

}  // namespace scoria::cpu
