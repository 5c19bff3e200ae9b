// The exact product of unsigned bytes and signed ones, on which quantised layers are built.
#include "ops/compose.h"

namespace scoria::ops {
namespace {

constexpr int64_t kPanelColumns = 16;
constexpr int64_t kWordBytes = 4;

// Inputs: x of U8; weights of I8 in panels [N / 16, K / 4, 16, 4]; then pairs of I32 terms, one for all rows or for
// each, and one for each column. The result, I32 [rows..., N], is the product less that of each pair, which is how zero
// points enter it.
// Attributes: the shape and the strides with which to read the dense x, whose rows may overlap as a convolution's
// patches do, and how many of the last axes are the depth.
Tensors runByteProduct(Call& call) {
  Context& c = call.context;
  require(call[0].dtype == DType::U8 && call[1].dtype == DType::I8, Status::DType,
          "the factors must be U8 and I8: left ", call[0].dtype, ", right ", call[1].dtype);
  const Tensor x = contiguous(c, call[0]), panels = contiguous(c, call[1]);
  const Dims shape = call.dims(), strides = call.dims();
  const int rowRank = shape.size() - static_cast<int>(call.integer());
  require(strides.size() == shape.size() && rowRank >= 0 && rowRank < shape.size() && strides.back() == 1 &&
              shape.back() % kWordBytes == 0,
          Status::Shape, "rows of shape ", shape, " and strides ", strides, " do not end in whole words");
  const Range reach = Layout{shape, strides}.span();
  require(reach.begin >= 0 && reach.end <= x.count(), Status::Shape, "the rows reach outside the input ", x.shape());
  const Tensor rows = x.viewed({shape, strides, x.layout.offset});
  const Factor a = Factor::of(rows.layout, 0, rowRank);
  needRank(panels, 4, "weights");
  needShape(panels, {panels.size(0), a.depth.count() / kWordBytes, kPanelColumns, kWordBytes}, "weights");
  const Factor b = Factor::of(moveAxis(c, panels, 2, 1).layout, 0, 2);

  const int64_t height = a.outer.count(), width = b.outer.count();
  Tensor result = c.empty(DType::I32, shape.slice(0, rowRank) + Dims{width});
  Kernel kernel{Gemm{a, b, Grouping::None, rows.operand(), panels.operand()}, {{1, height, width}}};
  Sweep& sweep = kernel.sweep;
  Expr sum = emit(sweep.program, {.code = Code::Product, .type = DType::I32});
  Tensors terms;
  for (size_t i = 2; i < call.inputs.size(); i += 2) {
    require(call[i].dtype == DType::I32 && call[i + 1].dtype == DType::I32, Status::DType, "the terms must be I32");
    terms.push_back(reshape(c, call[i], {call[i].count() == 1 ? 1 : height, 1}));
    const Expr ofRow = sweep.load(terms.back().operand());
    terms.push_back(contiguous(c, reshape(c, call[i + 1], {width})));
    sum = sum - ofRow * sweep.load(terms.back().operand());
  }
  sweep.store(result.operand(sweep.shape, Access::Write), sum);
  c.launch(std::move(kernel));
  return {result};
}

}  // namespace

constinit const Op kByteProduct{"ByteProduct", Op::Opaque, runByteProduct};

}  // namespace scoria::ops
