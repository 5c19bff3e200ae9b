// Nodes whose gradient the caller computes. The core knows that function only by a number.
#pragma once

#include <list>

#include "autograd/node.h"

namespace scoria {

class HostGradient {
 public:
  HostGradient(uint64_t function, size_t inputs) : number(function), inputCount(inputs), notice_{function} {}
  HostGradient(const HostGradient&) = delete;
  HostGradient& operator=(const HostGradient&) = delete;
  ~HostGradient();

  // Takes numbers that no node holds any more, and returns how many.
  static int takeUnused(std::span<uint64_t> numbers);

  const uint64_t number;
  const size_t inputCount;  // the record's further inputs are the saved tensors

 private:
  std::list<uint64_t> notice_;  // made ahead, so that the destructor allocates nothing
};

std::shared_ptr<Node> hostNode(uint64_t function, Tensors inputs, const Tensors& saved, const Tensors& results);

}  // namespace scoria
