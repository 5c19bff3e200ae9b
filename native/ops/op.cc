#include "ops/op.h"

namespace scoria::ops {

const Op& numbered(int64_t number) {
#define X(name) &k##name,
  static constexpr std::array kAll{SCORIA_OPS(X)};
#undef X
  return *kAll.at(number);
}

}  // namespace scoria::ops
