// Ops that write into their first input.
#include "ops/elementwise.h"
#include "runtime/trace.h"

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

// Inputs: the dense target [n, ...], the indices [m], and the rows [m, ...].
Tensors runSetRows(Call& c) {
  const Tensor& target = c[0];
  needLeastRank(target, 1, "target");
  require(target.layout.isDense(), Status::Argument, "the target must be contiguous, got shape ", target.shape(),
          " with strides ", target.layout.strides);
  needInteger(c[1]);
  needRank(c[1], 1, "indices");
  needSameDType(target, c[2]);
  needShape(c[2], target.shape().with(0, c[1].count()), "rows");
  if (target.count() == 0 || c[2].count() == 0) return {};
  const auto apart = [&](const Tensor& x) {
    return x.operand().overlaps(target.operand()) ? c.context.clone(x) : c.context.dense(x);
  };
  const Tensor indices = apart(c[1].dtype == DType::I32 ? c[1] : map(c.context, DType::I32, toIndex, c[1]));
  const Tensor rows = apart(c[2]);
  const int64_t width = target.count() / target.size(0);
  overwrite(target);
  c.context.launch({Scatter{.combiner = Combiner::Set,
                            .target = target.operand({target.size(0), width}, Access::Update),
                            .indices = indices.operand(),
                            .updates = rows.operand({indices.count(), width})}});
  return {};
}

}  // namespace

Operand overwrite(const Tensor& target, Access access) {
  require(!target.isEncoded(), Status::Argument, "a quantised tensor cannot be written: Clone decodes it");
  for (int axis = 0; axis < target.rank(); ++axis) {
    require(target.size(axis) <= 1 || target.layout.strides[axis] != 0, Status::Argument,
            "cannot write into a broadcast view");
  }
  countWrite(target.storage);
  return target.operand(access);
}

constinit const Op kFill{"Fill", Op::InPlace, [](Call& c) -> Tensors {
                           overwrite(c[0]);
                           c.context.fill(c[0], c.real());
                           return {};
                         }};
constinit const Op kCopyFrom{"CopyFrom", Op::InPlace, runCopyFrom};
constinit const Op kSetRows{"SetRows", Op::InPlace, runSetRows};
constinit const Op kInto{"Into", Op::InPlace, runInto};

}  // namespace scoria::ops
