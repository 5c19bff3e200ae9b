#pragma once

#include <algorithm>

#include "base/layout.h"

namespace scoria {

// The values of key - query that attention's causality and window allow. The last query lines up with the last key.
inline Range bandOf(bool causal, int64_t window, int64_t queries, int64_t keys) {
  const int64_t own = keys - queries;
  const int64_t reach = window > 0 ? std::min(window, queries + keys) : queries + keys;
  return {std::max(own - reach + 1, -queries), std::min(own + (causal ? 1 : reach), keys)};
}

}  // namespace scoria
