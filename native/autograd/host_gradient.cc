#include "autograd/host_gradient.h"

namespace scoria {
namespace {

const Op kHostStep{.name = "HostStep", .kind = Op::Primitive, .run = nullptr, .saves = kSavesInputs};

struct Unused {
  std::mutex mutex;
  std::list<uint64_t> numbers;
};

// Never destroyed: other threads may still free nodes while the process exits.
Unused& unused() {
  static auto* const all = new Unused;
  return *all;
}

}  // namespace

HostGradient::~HostGradient() {
  const std::lock_guard guard(unused().mutex);
  unused().numbers.splice(unused().numbers.end(), notice_);
}

int HostGradient::takeUnused(std::span<uint64_t> numbers) {
  const std::lock_guard guard(unused().mutex);
  int count = 0;
  for (auto& waiting = unused().numbers; count < std::ssize(numbers) && !waiting.empty(); waiting.pop_front()) {
    numbers[count++] = waiting.front();
  }
  return count;
}

std::shared_ptr<Node> hostNode(uint64_t function, bool portable, Tensors inputs, const Tensors& saved,
                               const Tensors& results) {
  const size_t inputCount = inputs.size();
  inputs.insert(inputs.end(), saved.begin(), saved.end());
  auto record =
      std::make_shared<Record>(kHostStep, portable ? "Function" : kHostStep.name, inputs, Attributes{}, results);
  for (size_t i = 0; i < inputCount; ++i) record->inputs[i].storage = nullptr;
  record->host = std::make_shared<const HostGradient>(function, portable, inputCount);
  return std::make_shared<Node>(Node::Kind::Op, std::move(record));
}

}  // namespace scoria
