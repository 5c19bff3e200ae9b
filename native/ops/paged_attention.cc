// Attention for many texts at once, over a cache of pages.
#include <cmath>

#include "ops/elementwise.h"
#include "runtime/trace.h"

namespace scoria::ops {
namespace {

// Inputs: those of the kernel, in its order. Attributes: the scale, the soft cap and the window.
Tensors runPagedAttention(Call& call) {
  Context& c = call.context;
  const Tensor &q = call[0], &k = call[1], &v = call[2], &keyPages = call[3], &valuePages = call[4];
  const Tensor &spans = call[5], &table = call[6];
  for (const Tensor* heads : {&q, &k, &v}) {
    needFloat(*heads, "queries, keys and values");
    needRank(*heads, 3, "queries, keys and values");
    needElements(*heads, "queries, keys and values");
  }
  require(q.shape().without(1) == k.shape().without(1) && k.shape().without(2) == v.shape().without(2) &&
              q.size(1) % k.size(1) == 0,
          Status::Shape, "shapes do not fit as [token, head, width]: q ", q.shape(), ", k ", k.shape(), ", v ",
          v.shape());
  needRank(keyPages, 4, "keys' pages");
  needShape(keyPages, {keyPages.size(0), k.size(1), k.size(2), PagedAttention::kPageTokens}, "keys' pages");
  needShape(valuePages, {keyPages.size(0), k.size(1), PagedAttention::kPageTokens, v.size(2)}, "values' pages");
  needSameDType(keyPages, valuePages);
  needRank(table, 2, "table");
  needShape(spans, {table.size(0), 3}, "spans");
  require(computeType(keyPages.dtype) == DType::F32 && spans.dtype == DType::I32 && table.dtype == DType::I32 &&
              keyPages.layout.isDense() && valuePages.layout.isDense(),
          Status::Argument, "the pages must be contiguous F32, F16 or BF16, and the spans and the table I32");

  const double scale = call.real(), softCap = call.real();
  Tensors held;
  const auto rows = [&](const Tensor& x) {
    const Tensor typed = toDType(c, x, DType::F32);
    return held.emplace_back(typed.layout.strides.back() == 1 ? typed : c.clone(typed)).operand();
  };
  const Tensor result = c.empty(DType::F32, q.shape().with(2, v.size(2)));
  PagedAttention kernel{.scale = static_cast<float>(scale != 0 ? scale : 1 / std::sqrt(static_cast<double>(q.size(2)))),
                        .softCap = static_cast<float>(softCap),
                        .window = call.integer(),
                        .queries = rows(q),
                        .keys = rows(k),
                        .values = rows(v),
                        .keyPages = overwrite(keyPages, Access::Update),
                        .valuePages = overwrite(valuePages, Access::Update),
                        .spans = held.emplace_back(c.dense(spans)).operand(),
                        .table = held.emplace_back(c.dense(table)).operand(),
                        .result = result.operand(Access::Write)};
  if (call.inputs.size() > 7) {
    needShape(call[7], {q.size(1)}, "sinks");
    kernel.sinks = rows(call[7]);
  }
  if (c.trace() != nullptr) c.trace()->steady = true;
  c.launch({kernel});
  return {toDType(c, result, q.dtype)};
}

}  // namespace

constinit const Op kPagedAttention{"PagedAttention", Op::Opaque, runPagedAttention};

}  // namespace scoria::ops
