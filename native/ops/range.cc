// Checks that values lie in a range, and scales that keep them there.
#include "ops/range.h"

#include <cmath>

#include "ops/compose.h"

namespace scoria::ops {
namespace {

double lowestOf(DType integer) {
  return isSigned(integer) ? -std::exp2(8.0 * static_cast<double>(sizeOf(integer)) - 1) : 0;
}

double highestOf(DType integer) {
  return integer == DType::Bool ? 1 : lowestOf(integer) + std::exp2(8.0 * static_cast<double>(sizeOf(integer))) - 1;
}

// Makes `dependent` an error if any element of x is broken.
template <class F>
void refuseWhere(Context& c, const Tensor& x, const F& broken, int64_t code, const Tensor& dependent) {
  if (x.count() == 0) return;
  Sweep sweep{x.shape()};
  const Expr flag = cast(broken(sweep.load(x.operand())), DType::I32);
  const Tensor any = fold(c, std::move(sweep), flag, Combiner::Max, Dims::range(0, x.rank()), DType::I32);
  const auto encode = [&](Expr found) { return cast(found, DType::I64) * static_cast<double>(code); };
  c.check(map(c, DType::I64, encode, any.viewed(Layout::dense({}))), dependent);
}

// Attributes: the rule and the extent. Gives indices that are safe to compute with until a broken rule is reported.
Tensors runCheckIndices(Call& c) {
  const Tensor& indices = c[0];
  const auto rule = static_cast<Rule>(c.integer());
  const int64_t extent = c.integer();
  needInteger(indices);
  // A negative label or row stands for none.
  const bool skips = rule == Rule::Label || rule == Rule::Row;
  const auto last = static_cast<double>(extent - 1);
  if (highestOf(indices.dtype) <= last && (skips || !isSigned(indices.dtype))) return {indices};
  const auto tame = [&](Expr given) {
    const Expr index = toIndex(given);
    return rule == Rule::Row ? index : max(min(index, last), skips ? -1 : 0);
  };
  const Tensor result = map(c.context, DType::I32, tame, indices);
  const auto broken = [&](Expr given) {
    const Expr index = toIndex(given);
    return skips ? index > last : either(index<0, index> last);
  };
  refuseWhere(c.context, indices, broken, faultCode(rule, extent), result);
  return {result};
}

// Converts the first input to an integer dtype of at most 32 bits. The second has the same values, in a type in which
// they cannot have wrapped.
Tensors runCheckFit(Call& c) {
  const DType dtype = c.dtype();
  const Tensor result = c.context.call(kCast, {c[0]}, dtype);
  // A float is only near the whole number.
  const double slack = isFloat(c[1].dtype) ? 0.5 : 0;
  const auto broken = [&](Expr x) { return either(x<lowestOf(dtype) - slack, x> highestOf(dtype) + slack); };
  refuseWhere(c.context, c[1], broken, faultCode(Rule::Fit, static_cast<int64_t>(dtype)), result);
  return {result};
}

// Attributes: the axes, and whether tiny values are scaled up too.
Tensors runSafeScale(Call& c) {
  const Tensor& x = c[0];
  const Dims axes = checkAxes(c.dims(), x.rank());
  const bool grows = c.flag();
  needFloat(x);
  const DType dtype = computeType(x.dtype);
  Sweep sweep{x.shape()};
  const Expr magnitude = abs(sweep.load(x.operand()));
  const Tensor largest = fold(c.context, std::move(sweep), magnitude, Combiner::Max, axes, dtype);
  const auto scaleFor = [&](Expr top) {
    Expr scale = top.like(1);
    for (int quarter = 1; quarter < 4; ++quarter) {
      const double bound = std::exp2(quarter * (dtype == DType::F64 ? 256 : 32));
      scale = select(top > bound, 1 / bound, scale);
      if (grows) scale = select(both(top > 0, top < 1 / bound), bound, scale);
    }
    return scale;
  };
  return {map(c.context, dtype, scaleFor, largest)};
}

}  // namespace

constinit const Op kCheckIndices{"CheckIndices", Op::Opaque, runCheckIndices};
constinit const Op kCheckFit{"CheckFit", Op::Opaque, runCheckFit};
constinit const Op kSafeScale{"SafeScale", Op::Opaque, runSafeScale};

}  // namespace scoria::ops
