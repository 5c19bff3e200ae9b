#include "autograd/recorder.h"

namespace scoria {

Tensors Recorder::invoke(const Op& op, const Tensors& inputs, const Attributes& attributes) {
  if (depth_ == 0) label = op.name;
  const Override nested(depth_, depth_ + 1);
  const bool tracked = std::ranges::any_of(inputs, [&](const Tensor& input) { return tracks(input); });
  require(!tracked || op.kind != Op::InPlace, Status::Argument,
          "cannot write in place to or from a tensor that requires grad, except inside NoGrad");

  Op::Run composite = op.kind == Op::Composite ? op.run : nullptr;
  if (op.fuses != nullptr) {
    Call check(*this, op, inputs, attributes);
    if (!op.fuses(check)) composite = op.composite;
  }
  Call call(*this, op, inputs, attributes);
  if (tracked && composite != nullptr) return composite(call);

  const Override silent(recording, false);
  Tensors results = (composite != nullptr ? composite : op.run)(call);
  std::shared_ptr<Node> node;
  if (tracked && op.kind == Op::Primitive && !results.empty() && isFloat(results[0].dtype)) {
    node = std::make_shared<Node>(Node::Kind::Op, std::make_shared<Record>(op, label, inputs, attributes, results));
  }
  for (size_t i = 0; i < results.size(); ++i) results[i].edge = {node, static_cast<int>(i)};
  return results;
}

}  // namespace scoria
