// Nodes whose gradient the caller computes. The core knows that function only by a number.
#pragma once

#include <list>

#include "autograd/node.h"

namespace scoria {

class HostGradient {
 public:
  HostGradient(uint64_t function, bool anywhere, size_t inputs)
      : number(function), portable(anywhere), inputCount(inputs), notice_{function} {}
  HostGradient(const HostGradient&) = delete;
  HostGradient& operator=(const HostGradient&) = delete;
  ~HostGradient();

  // Takes numbers that no node holds any more, and returns how many.
  static int takeUnused(std::span<uint64_t> numbers);

  const uint64_t number;
  const bool portable;      // the function holds no tensor of its own, so it can serve every run of a plan
  const size_t inputCount;  // the record's further inputs are the saved tensors

 private:
  std::list<uint64_t> notice_;  // made ahead, so that the destructor allocates nothing
};

std::shared_ptr<Node> hostNode(uint64_t function, bool portable, Tensors inputs, const Tensors& saved,
                               const Tensors& results);

}  // namespace scoria
