// Every op that Go can call. Each has a record k<Name> in native/ops, and `go generate ./...` makes its Go constant.
#pragma once

// clang-format off
#define SCORIA_OPS(X) \
  /* elementwise */ \
  X(Abs) X(AbsUpward) X(Neg) X(Sign) X(Floor) X(Ceil) X(Round) X(Reciprocal) X(Sqrt) X(Rsqrt) X(Exp) X(Log) \
  X(Sin) X(Cos) X(Tan) X(Tanh) X(Sigmoid) X(ReLU) X(GELU) X(GELUTanh) X(SiLU) X(Erf) \
  X(Add) X(Sub) X(Mul) X(Div) X(Remainder) X(Power) X(Atan2) X(Maximum) X(Minimum) X(BitAnd) \
  X(Eq) X(Ne) X(Lt) X(Le) X(Gt) X(Ge) X(Select) X(Clamp) \
  X(AddScalar) X(SubScalar) X(Scale) X(DivScalar) X(Pow) X(ClampMin) X(ClampMax) X(Equal) X(Copy) X(Cast) \
  /* views */ \
  X(Detach) X(Reshape) X(View) X(Permute) X(StridedSlice) X(Narrow) X(Split) X(BroadcastInDim) X(Element) \
  X(BitCast) \
  /* new arrangements */ \
  X(Full) X(Iota) X(Slice) X(Transpose) X(Concat) X(Pad) X(Reverse) X(RepeatInterleave) \
  /* writes in place */ \
  X(Fill) X(CopyFrom) X(Into) X(SetRows) X(ClipGradNorm) X(AdamW) \
  /* reductions */ \
  X(Reduce) X(Sum) X(Mean) X(Max) X(Total) X(ReduceWindow) \
  /* products */ \
  X(MatMulNT) X(MatMulNTEpilogue) X(MatMul) X(Linear) X(DotGeneral) X(GroupedMatMulNT) X(Conv) X(PackedConv) \
  X(DepthwiseConv) X(ByteProduct) X(ConvTranspose) \
  /* indexing */ \
  X(Gather) X(GatherLastDim) X(GatherAxis) X(ScatterAxis) X(TakeAlongAxis) X(PutAlongAxis) \
  X(DynamicSlice) X(DynamicUpdateSlice) \
  /* ordering */ \
  X(Argsort) X(Sort) X(TopK) X(ArgExtreme) X(AccuracyCount) \
  /* random numbers */ \
  X(PhiloxUniform) X(PhiloxNormal) X(Dropout) X(SampleLogits) \
  /* mixture of experts */ \
  X(TopKMask) X(MoEExpertPlan) X(MoERouteWeights) X(MoEGather) X(MoECombine) X(MoERoutingBiasUpdate) \
  /* layers */ \
  X(Softmax) X(LogSoftmax) X(CrossEntropy) X(RMSNorm) X(LayerNorm) X(SwiGLU) X(RoPE) X(Attention) \
  X(LeakyReLU) X(Softplus) X(PagedAttention) \
  /* further folds, and optimisers */ \
  X(Min) X(CumSum) X(SGD) \
  /* ranges */ \
  X(CheckIndices) X(CheckFit) X(SafeScale)
// clang-format on
