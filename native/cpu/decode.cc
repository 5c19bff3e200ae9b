#include "cpu/kernels.h"

namespace scoria::cpu {

void run(const Machine& /*machine*/, const Kernel& /*kernel*/, const Decode& /*family*/) {
  fail(Status::Unsupported, "the CPU has no kernel for quantised tensors");
}

}  // namespace scoria::cpu
