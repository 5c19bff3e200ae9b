// The one dense product, on which matrix products and convolutions are built.
#include "ops/rounding.h"

namespace scoria::ops {
namespace {

// How the axes of a [batch..., rows..., depth...] and b [batch..., cols..., depth...] divide.
struct Axes {
  int batch, depth, rows, cols;
  bool rounds;

  Axes(AttributeReader& reader, int aRank, int bRank)
      : batch(static_cast<int>(reader.integer())),
        depth(static_cast<int>(reader.integer())),
        rows(aRank - batch - depth),
        cols(bRank - batch - depth),
        rounds(reader.attributes.integers.size() > 3 && reader.attributes.integers[3] != 0) {}
};

// Inputs: a, b, the epilogue's tensors, which broadcast to [M, N], then the diagonal's target if there is one.
// Attributes: the ranks of batch and depth, whether there is a diagonal, optionally whether the factors are rounded to
// BF16, and optionally the epilogue, a program whose first load is the product.
Tensors runProduct(Call& c) {
  const Axes axes(c, c[0].rank(), c[1].rank());
  const auto [a, b, accumulator] = GemmFactors(c.context, c[0], c[1], axes.rounds);
  Gemm gemm{Factor::of(a.layout, axes.batch, axes.batch + axes.rows),
            Factor::of(b.layout, axes.batch, axes.batch + axes.cols), Grouping::None, a.operand(), b.operand()};
  const bool diagonal = c.flag();
  const Program epilogue = c.attributes.program ? *c.attributes.program
                                                : programOf(
                                                      c[0].dtype, [](Expr x) { return x; }, c[0].dtype);
  const Dims shape = a.shape().slice(0, axes.batch + axes.rows) + b.shape().slice(axes.batch, axes.batch + axes.cols);
  Tensor result = c.context.empty(epilogue.code.back().type, shape);

  Kernel kernel{gemm, {{gemm.a.batch.count(), gemm.a.outer.count(), gemm.b.outer.count()}, epilogue}};
  Sweep& sweep = kernel.sweep;
  for (Instruction& instruction : sweep.program.code) {
    if (!usesOperand(instruction.code)) continue;
    if (instruction.code == Code::Load && instruction.slot == 0) {
      instruction = accumulator;
      continue;
    }
    Operand operand =
        instruction.code == Code::Load ? c[instruction.slot + 1].operand() : result.operand(sweep.shape, Access::Write);
    operand.layout = operand.layout.broadcast(sweep.shape);
    instruction.slot = static_cast<int16_t>(sweep.operands.size());
    sweep.operands.push_back(operand);
  }
  if (diagonal) {
    sweep.program.result = epilogue.code.back().args[0];
    std::get<Gemm>(kernel.family).diagonal = overwrite(c.inputs.back());
  }
  c.context.launch(std::move(kernel));
  return {result};
}

// [batch..., first..., second...] as [batch..., second..., first...]
Tensor swapGroups(Context& c, const Tensor& x, int batch, int first) {
  return permute(c, x,
                 Dims::range(0, batch) + Dims::range(batch + first, x.rank()) + Dims::range(batch, batch + first));
}

// The gradient of one factor, from g as [batch..., own..., other...] and the other factor. It comes out in the
// factor's own memory order, so that accumulating it needs no transpose.
Tensor factorGradient(Context& c, const Tensor& factor, const Tensor& g, const Tensor& other, const Axes& axes) {
  const int own = factor.rank() - axes.batch - axes.depth;
  const int summed = other.rank() - axes.batch - axes.depth;
  const Tensor turned = swapGroups(c, other, axes.batch, summed);
  const bool transposed =
      own > 0 && axes.depth > 0 && factor.layout.strides[axes.batch + own - 1] == 1 && factor.layout.strides.back() > 1;
  if (!transposed || other.dtype != g.dtype || other.isEncoded())
    return product(c, g, turned, axes.batch, summed, axes.rounds);
  return swapGroups(c, product(c, turned, g, axes.batch, summed, axes.rounds), axes.batch, axes.depth);
}

Tensors productGradient(Backward& b) {
  Context& c = b.context;
  const Axes axes(b, b.shapeOf(0).size(), b.shapeOf(1).size());
  const size_t inputs = b.inputCount() - static_cast<size_t>(b.flag());
  const DType dtype = b.outline(0).dtype;
  Tensors gradients(b.inputCount());
  Tensor g = b.gradient();

  if (b.attributes.program) {
    Tensors outlines{{nullptr, dtype, g.layout}};
    std::vector<bool> wanted{b.wants(0) || b.wants(1)};
    for (size_t i = 2; i < inputs; ++i) {
      outlines.push_back(b.outline(i));
      wanted.push_back(b.wants(i));
    }
    // The product was never stored. An epilogue whose gradient needs it pays for a second GEMM.
    const auto input = [&](size_t i) {
      if (i > 0) return b.input(i + 1);
      const DType wide = computeType(dtype);
      return c.call(kProduct, {b.input(0), b.input(1)}, axes.batch, axes.depth, false, axes.rounds,
                    programOf(
                        wide, [](Expr x) { return x; }, wide));
    };
    const Tensors pulled = pullBack(c, *b.attributes.program, b.gradients, outlines, wanted, input);
    std::copy(pulled.begin() + 1, pulled.end(), gradients.begin() + 2);
    g = pulled[0];
  }
  if (g && b.wants(0)) gradients[0] = factorGradient(c, b.outline(0), g, b.input(1), axes);
  if (g && b.wants(1))
    gradients[1] = factorGradient(c, b.outline(1), swapGroups(c, g, axes.batch, axes.rows), b.input(0), axes);
  return gradients;
}

}  // namespace

constinit const Op kProduct{"Product", Op::Primitive, runProduct, productGradient, kSavesInputs};

}  // namespace scoria::ops
