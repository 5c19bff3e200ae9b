#include "autograd/node.h"

#include "base/bookkeeping.h"
#include "ops/compose.h"
#include "runtime/trace.h"

namespace scoria {
namespace {

// With its node, and the record of a saved storage.
int64_t weightOf(const Record& record) {
  return static_cast<int64_t>(sizeof(Node) + sizeof(Record) + sizeof(Storage) + record.inputs.size() * sizeof(Tensor));
}

}  // namespace

Record::Record(const Op& called, const char* outermost, const Tensors& given, Attributes arguments,
               const Tensors& results)
    : op(called), origin(outermost), attributes(std::move(arguments)), inputs(given), outputCount(results.size()) {
  versions.reserve(inputs.size() + 1);
  for (size_t i = 0; i < inputs.size(); ++i) {
    versions.push_back(inputs[i] ? versionOf(*inputs[i].storage) : 0);
    if ((op.saves & savesInput(static_cast<int>(std::min<size_t>(i, 30)))) == 0) inputs[i].storage = nullptr;
  }
  if ((op.saves & kSavesOutput) != 0) {
    output = results[0].detached();
    versions.push_back(output ? versionOf(*output.storage) : 0);
  }
  countBookkeeping(weightOf(*this));
}

// A chain of nodes freed by recursion would overflow the stack, and a list of them could fail to grow. So the nodes
// that nothing else holds are strung together by their saved outputs' edges, which are otherwise unused.
Record::~Record() {
  countBookkeeping(-weightOf(*this));
  std::shared_ptr<Node> orphans;
  const auto adopt = [&](Record& record) {
    for (Tensor& input : record.inputs) {
      const std::shared_ptr<Node> node = std::move(input.edge.node);
      if (node.use_count() != 1) continue;
      const std::lock_guard guard(node->mutex_);
      if (node->record_.use_count() == 1) node->record_->output.edge.node = std::exchange(orphans, node);
    }
  };
  adopt(*this);
  while (orphans) {
    const std::shared_ptr<Node> node = orphans;
    orphans = std::move(node->record_->output.edge.node);
    adopt(*node->record_);
  }
}

Node::Node(Kind which, const char* made)
    : kind(which), origin(made), trace(Trace::active != nullptr ? Trace::active->id() : 0) {}

void Node::free() {
  std::shared_ptr<Record> freed;
  const std::lock_guard guard(mutex_);
  freed.swap(record_);
}

Tensor Node::accumulator() {
  const bool present = presence_ != Presence::Absent ||
                       (Trace::active != nullptr && Trace::active->filledLeaves.contains(shared_from_this()));
  return present ? reservedAccumulator() : Tensor{};
}

Tensor Node::needAccumulator(const Stream& stream) {
  Tensor reserved = reserveAccumulator(stream);
  revealAccumulator();
  return reserved;
}

Tensor Node::reserveAccumulator(const Stream& stream) {
  const std::lock_guard guard(mutex_);
  if (!accumulator_) {
    Stream home = trace != 0 ? Stream(stream) : stream.eager();
    accumulator_ = home.full(outline.dtype, outline.shape(), 0);
    home.markBlank(accumulator_);
  }
  return accumulator_;
}

void Node::revealAccumulator() {
  if (Trace::active == nullptr) showAccumulator();
  else if (trace != 0) presence_ = Presence::Traced;
  else Trace::active->filledLeaves.insert(shared_from_this());
}

Tensor Node::reservedAccumulator() const {
  const std::lock_guard guard(mutex_);
  return accumulator_;
}

void Node::standInFor(const Tensor& accumulator, bool present) {
  const std::lock_guard guard(mutex_);
  accumulator_ = accumulator;
  presence_ = present ? Presence::Present : Presence::Absent;
}

void Node::accumulate(Context& context, const Tensor& gradient) {
  const std::lock_guard guard(mutex_);
  context.checkUsable(accumulator_);
  Sweep sweep{accumulator_.shape()};
  const Expr before = sweep.load(accumulator_.operand());
  sweep.store(ops::overwrite(accumulator_), before + cast(sweep.load(gradient.operand()), before.type()));
  context.label = "AccumulateGrad";
  try {
    context.launch(std::move(sweep));
  } catch (const Error& error) {
    // Other leaves may have their gradients already, and a call that fails in this way is not repeated.
    if (error.status() == Status::OutOfMemory) throw std::bad_alloc();
    throw;
  }
}

Tensor watch(const Tensor& tensor) {
  Tensor alias = tensor;
  alias.edge = {std::make_shared<Node>(
      Node::Kind::Watched,
      std::make_shared<Record>(ops::kCopy, "Grad", Tensors{tensor}, Attributes{}, Tensors{tensor}))};
  return alias;
}

}  // namespace scoria
