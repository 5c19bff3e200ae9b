// Ops that write into their first input.
#include "ops/elementwise.h"

namespace scoria::ops {
namespace {

// The source itself, or a copy if writing the target would change elements that are still to be read.
Tensor apartFrom(Stream& stream, const Tensor& target, const Tensor& source) {
  const Operand to = target.operand();
  const Operand from = source.viewed(source.layout.broadcast(target.shape())).operand();
  return to.overlaps(from) && !to.sameView(from) ? stream.clone(source) : source;
}

Tensors runCopyFrom(Call& c) {
  const Tensor& target = c[0];
  require(target.count() == c[1].count(), Status::Shape, "the numbers of elements differ: target ", target.shape(),
          ", source ", c[1].shape());
  const Tensor source = apartFrom(c.context, target, reshape(c.context, c[1], target.shape()));
  overwrite(target);
  c.context.copy(target, source);
  return {};
}

// An elementwise op, by its number, from the other inputs into the first.
Tensors runInto(Call& c) {
  const Tensor& target = c[0];
  Terms terms(c.attributes);
  const Op& op = numbered(terms.integer());
  require(op.formula != nullptr, Status::Internal, op.name, " is not elementwise");
  Tensors sources;
  for (size_t i = 1; i < c.inputs.size(); ++i) {
    needSameDType(target, c[i]);
    needBroadcast(c[i], target.shape(), "operand");
    sources.push_back(apartFrom(c.context, target, c[i]));
  }
  Sweep sweep{target.shape()};
  const Expr value = applyFormula(op, sweep, sources, terms);
  sweep.store(overwrite(target), value);
  c.context.label = op.name;
  c.context.launch(std::move(sweep));
  return {};
}

}  // namespace

Operand overwrite(const Tensor& target, Access access) {
  for (int axis = 0; axis < target.rank(); ++axis) {
    require(target.size(axis) <= 1 || target.layout.strides[axis] != 0, Status::Argument,
            "cannot write into a broadcast view");
  }
  ++target.storage->version;
  return target.operand(access);
}

constinit const Op kFill{"Fill", Op::InPlace, [](Call& c) -> Tensors {
                           overwrite(c[0]);
                           c.context.fill(c[0], c.real());
                           return {};
                         }};
constinit const Op kCopyFrom{"CopyFrom", Op::InPlace, runCopyFrom};
constinit const Op kInto{"Into", Op::InPlace, runInto};

}  // namespace scoria::ops
