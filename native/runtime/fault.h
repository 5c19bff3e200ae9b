// Errors that only a kernel can find, such as a label out of range.
//
// A check leaves a code in device memory. The CPU reads it at once. Another device would have to be waited for, so
// there the code follows all that is computed from the checked values, and a read of any of that reports it.
#pragma once

#include "runtime/tensor.h"

namespace scoria {

// The numbering is shared with Go.
enum class Rule : uint8_t { Label = 1, Token, Index, Row, Fit };

// The I64 code of a broken rule, where 0 is none. The detail is an extent, or for Fit a dtype.
constexpr int64_t faultCode(Rule rule, int64_t detail) { return static_cast<int64_t>(rule) << 32 | detail; }

// Gathers the checks that some work depends on.
class Doubt {
 public:
  void add(Storage& source) {
    if (source.hasFault.load(std::memory_order_relaxed)) inherit(source);
  }
  // Takes a check's code, which no later kernel writes. On the CPU it fails at once if the rule was broken.
  void addCheck(const Tensor& code);
  void passTo(Storage& target) const {
    if (fault_) assign(target);
  }

  // The code, as a tensor. It is absent if nothing is in doubt.
  Tensor code() const;
  // Waits for the checks, and fails if one has. Tensors that were written in place are then usable again.
  void settle() const;

 private:
  void inherit(Storage& source);
  void join(const std::shared_ptr<Fault>& other);
  void assign(Storage& target) const;

  std::shared_ptr<Fault> fault_;
};

}  // namespace scoria
