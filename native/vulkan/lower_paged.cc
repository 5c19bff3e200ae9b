#include "vulkan/lowering.h"

namespace scoria::vulkan {

void lower(Lowering& /*lowering*/, const Kernel& /*kernel*/, const PagedAttention& /*attention*/) {
  require(false, Status::Unsupported, "attention over pages has no shader");
}

}  // namespace scoria::vulkan
