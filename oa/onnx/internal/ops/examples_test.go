package ops_test

import (
	"math"
	"testing"

	"github.com/scoria-ml/scoria/internal/enginetest"
	"github.com/scoria-ml/scoria/oa"
	"github.com/scoria-ml/scoria/oa/onnx/internal/graph"
)

type example struct {
	node
	want arrays
}

func is(op string, opset int, given attributes, in arrays, want ...array) example {
	return example{node{op, opset, given, in}, want}
}

var (
	inf, nan = math.Inf(1), math.NaN()
	grid     = counting(2, 3)
	picture  = counting(1, 1, 3, 3)
	twos     = []int{2, 2}
)

// examples are small enough to check by the specification.
var examples = []example{
	is("Sub", 11, nil, arrays{f32(1, 2).as(2, 1), f32(10, 20)}, f32(-9, -19, -8, -18).as(2, 2)),
	is("Div", 0, nil, arrays{i64(-11, 7), i64(3)}, i64(-3, 2)),
	is("Mod", 0, nil, arrays{i64(-4, 7, 6), i64(3, -3, -3)}, i64(2, -2, 0)),
	is("Mod", 0, attributes{"fmod": 1}, arrays{f32(-4, 7), f32(3, -inf)}, f32(-1, 7)),
	is("Pow", 0, nil, arrays{i64(3, 49, 2), f32(20, 0.5, -1)}, i64(3486784401, 7, 0)),
	is("Pow", 0, nil, arrays{f32(-2), i64(3)}, f32(-8)),
	is("Mean", 0, nil, arrays{f32(1, 2), f32(3), f32(5, 7)}, f32(3, 4)),
	is("Max", 0, nil, arrays{f32(1, nan), f32(3)}, f32(3, nan)),
	is("Xor", 0, nil, arrays{bools(0, 1, 1), bools(1, 1, 0)}, bools(1, 0, 1)),
	is("IsInf", 0, attributes{"detect_negative": 0}, arrays{f32(inf, -inf, nan)}, bools(1, 0, 0)),
	is("Clip", 0, nil, arrays{f32(-3, 9), {}, f32(6).as()}, f32(-3, 6)),
	is("Clip", 6, attributes{"min": 0.0}, arrays{f32(-3, 9)}, f32(0, 9)),
	is("PRelu", 0, nil, arrays{f32(-2, 2), f32(3)}, f32(-6, 2)),
	is("SwiGLU", 0, attributes{"alpha": 0.0}, arrays{f32(4), f32(3)}, f32(6)),
	is("BitwiseXor", 0, nil, arrays{i64(-1, 1<<40+5), i64(6)}, i64(-7, 1<<40+3)),
	is("BitwiseOr", 0, nil, arrays{of(oa.U8, 0xf0, 3), of(oa.U8, 0x11)}, of(oa.U8, 0xf1, 0x13)),
	is("BitShift", 0, attributes{"direction": "RIGHT"}, arrays{of(oa.I8, -7, -7, 64), of(oa.I8, 1, 9, 6)}, of(oa.I8, -4, -1, 1)),
	is("BitShift", 0, attributes{"direction": "LEFT"}, arrays{of(oa.I8, 3, 3), of(oa.I8, 6, -1)}, of(oa.I8, -64, 0)),
	is("BitCast", 0, attributes{"to": graph.Int32}, arrays{f32(1, -2)}, of(oa.I32, 0x3f800000, -0x40000000)),
	is("Pack", 0, attributes{"bits": 5}, arrays{of(oa.U8, 1, 2, 3)}, of(oa.U8, 65, 12)),
	is("Unpack", 0, attributes{"radix": 3, "group_size": 5}, arrays{of(oa.U8, 102), i64(5).as()}, of(oa.U8, 0, 1, 2, 0, 1)),

	is("Cast", 0, attributes{"to": graph.Int4}, arrays{i64(9, -3)}, of(oa.I8, -7, -3)),
	is("Cast", 0, attributes{"to": graph.Float8E8M0}, arrays{f32(0.3, 4, 0, inf)}, f32(0.5, 4, 0x1p-127, 0x1p127)),
	is("Cast", 0, attributes{"to": graph.String}, arrays{f32(1.5, -inf)}, words("1.5", "-INF")),
	is("CastLike", 0, nil, arrays{words("1e2", "NaN"), f32()}, f32(100, nan)),
	is("Constant", 0, attributes{"value_ints": twos}, nil, i64(2, 2)),
	is("ConstantOfShape", 0, nil, arrays{i64(1, 2)}, f32(0, 0).as(1, 2)),
	is("Shape", 0, attributes{"start": -1}, arrays{grid}, i64(3)),
	is("Range", 0, nil, arrays{i64(10).as(), i64(3).as(), i64(-3).as()}, i64(10, 7, 4)),
	is("EyeLike", 0, attributes{"k": 1}, arrays{grid}, f32(0, 1, 0, 0, 0, 1).as(2, 3)),
	is("OneHot", 0, nil, arrays{i64(-1, 5), i64(2), f32(7, 8)}, f32(7, 8, 7, 7).as(2, 2)),

	is("Reshape", 0, nil, arrays{grid, i64(0, 1, -1)}, grid.as(2, 1, 3)),
	is("Reshape", 0, nil, arrays{counting(0, 2, 3), i64(0, -1)}, counting(0, 6)),
	is("Flatten", 0, attributes{"axis": 2}, arrays{grid}, grid.as(6, 1)),
	is("Squeeze", 11, attributes{"axes": []int{-3}}, arrays{picture}, picture.as(1, 3, 3)),
	is("Unsqueeze", 0, nil, arrays{grid, i64(-1, 0)}, grid.as(1, 2, 3, 1)),
	is("Transpose", 0, attributes{"perm": []int{1, 0}}, arrays{grid}, f32(0, 3, 1, 4, 2, 5).as(3, 2)),
	is("Expand", 0, nil, arrays{f32(1, 2), i64(2, 1)}, f32(1, 2, 1, 2).as(2, 2)),
	is("Tile", 0, nil, arrays{counting(2, 1), i64(2, 2)}, f32(0, 0, 1, 1, 0, 0, 1, 1).as(4, 2)),
	is("Concat", 0, attributes{"axis": 0}, arrays{words("b"), words("a", "")}, words("b", "a", "")),
	is("DepthToSpace", 0, attributes{"blocksize": 2}, arrays{counting(1, 8, 1, 1)}, f32(0, 2, 4, 6, 1, 3, 5, 7).as(1, 2, 2, 2)),
	is("SpaceToDepth", 0, attributes{"blocksize": 2}, arrays{counting(1, 2, 2, 2)}, f32(0, 4, 1, 5, 2, 6, 3, 7).as(1, 8, 1, 1)),
	is("Slice", 0, nil, arrays{grid, i64(inf), i64(-inf), i64(1), i64(-2)}, f32(2, 0, 5, 3).as(2, 2)),
	is("Slice", 0, nil, arrays{grid, i64(1), i64(-inf), {}, i64(-inf)}, f32(3, 4, 5).as(1, 3)),
	is("Split", 0, attributes{"num_outputs": 2}, arrays{counting(3)}, f32(0, 1), f32(2)),
	is("Split", 13, nil, arrays{counting(3), i64(0, 3)}, f32(), counting(3)),
	is("Pad", 0, nil, arrays{counting(3), i64(-1, 1), f32(9).as()}, f32(1, 2, 9)),
	is("Pad", 0, attributes{"mode": "reflect"}, arrays{counting(3), i64(4, 1)}, f32(0, 1, 2, 1, 0, 1, 2, 1)),
	is("CenterCropPad", 0, nil, arrays{grid, i64(3, 2)}, f32(0, 1, 3, 4, 0, 0).as(3, 2)),
	is("Trilu", 0, nil, arrays{grid, i64(1).as()}, f32(0, 1, 2, 0, 0, 5).as(2, 3)),
	is("ReverseSequence", 0, attributes{"batch_axis": 0, "time_axis": 1}, arrays{grid, i64(2, 3)}, f32(1, 0, 2, 5, 4, 3).as(2, 3)),

	is("Gather", 0, attributes{"axis": 1}, arrays{grid, i64(-1, 0)}, f32(2, 0, 5, 3).as(2, 2)),
	is("GatherElements", 0, nil, arrays{grid, i64(1, -2).as(1, 2)}, f32(3, 1).as(1, 2)),
	is("GatherND", 0, attributes{"batch_dims": 1}, arrays{grid, i64(2, -2).as(2, 1)}, f32(2, 4)),
	is("ScatterElements", 0, attributes{"reduction": "add"}, arrays{grid, i64(1, -1).as(2, 1), f32(10, 20).as(2, 1)}, f32(0, 1, 2, 33, 4, 5).as(2, 3)),
	is("ScatterND", 0, attributes{"reduction": "mean"}, arrays{i64(1, 2), i64(0, 0).as(2, 1), i64(-4, -4)}, i64(-3, 2)),
	is("TensorScatter", 0, attributes{"mode": "circular", "axis": 1}, arrays{counting(1, 3), f32(8, 9).as(1, 2), i64(2)}, f32(9, 1, 8).as(1, 3)),
	is("NonZero", 0, nil, arrays{f32(0, 3, nan, 0).as(2, 2)}, i64(0, 1, 1, 0).as(2, 2)),
	is("Compress", 0, attributes{"axis": 1}, arrays{grid, bools(0, 1)}, f32(1, 4).as(2, 1)),
	is("Unique", 0, attributes{"sorted": 0}, arrays{words("b", "a", "a", "c")}, words("b", "a", "c"), i64(0, 1, 3), i64(0, 1, 1, 2), i64(1, 2, 1)),
	is("Unique", 0, attributes{"axis": 0}, arrays{f32(1, 0, 5, 1, 0, 4, 1, 0, 5).as(3, 3)}, f32(1, 0, 4, 1, 0, 5).as(2, 3), i64(1, 0)),

	is("ReduceMean", 11, attributes{"axes": []int{-1}, "keepdims": 0}, arrays{grid}, f32(1, 4)),
	is("ReduceMax", 0, nil, arrays{counting(0, 2), i64(0)}, f32(-inf, -inf).as(1, 2)),
	is("ReduceSumSquare", 0, attributes{"noop_with_empty_axes": 1}, arrays{f32(2, 3)}, f32(4, 9)),
	is("ReduceL2", 0, nil, arrays{i64(3, 4)}, i64(5)),
	is("ReduceLogSumExp", 0, nil, arrays{f32(1000, 1000, -inf)}, f32(1000+math.Ln2)),
	is("ArgMax", 0, attributes{"select_last_index": 1}, arrays{f32(2, 2, 1)}, i64(1)),
	is("TopK", 0, attributes{"largest": 0}, arrays{f32(3, 1, 1), i64(2)}, f32(1, 1), i64(1, 2)),
	is("CumSum", 0, attributes{"exclusive": 1, "reverse": 1}, arrays{f32(1, 2, 3), i64(0).as()}, f32(5, 3, 0)),
	is("CumProd", 0, nil, arrays{i64(2, 3, 4), i64(-1).as()}, i64(2, 6, 24)),
	is("LogCumSumExp", 0, nil, arrays{f32(-inf, -inf, 500, 500)}, f32(-inf, -inf, 500, 500+math.Ln2)),
	is("Softmax", 11, attributes{"axis": 0}, arrays{f32(1, 1, 1, 1).as(2, 2)}, f32(0.25, 0.25, 0.25, 0.25).as(2, 2)),
	is("Softmax", 13, attributes{"axis": 0}, arrays{f32(1, 1, 1, 1).as(2, 2)}, f32(0.5, 0.5, 0.5, 0.5).as(2, 2)),
	is("LogSoftmax", 0, nil, arrays{f32(0, -20)}, f32(-math.Exp(-20), -20)),
	is("Hardmax", 0, nil, arrays{f32(1, 2, 2)}, f32(0, 1, 0)),
	is("NegativeLogLikelihoodLoss", 0, attributes{"ignore_index": -100}, arrays{grid, i64(-100, 1), f32(1, 2, 3)}, f32(-4).as()),
	is("SoftmaxCrossEntropyLoss", 0, attributes{"reduction": "none"}, arrays{f32(3, 3).as(1, 2), i64(1)}, f32(math.Ln2)),

	is("MatMul", 0, nil, arrays{f32(1, 2), grid}, f32(6, 9, 12)),
	is("Gemm", 0, attributes{"transB": 1, "alpha": 2.0, "beta": -1.0}, arrays{grid, grid, f32(1)}, f32(9, 27, 27, 99).as(2, 2)),
	is("GroupedMatMul", 0, nil, arrays{f32(1, 10).as(1, 2), counting(2, 2, 1), i64(1, 0).as(1, 2), f32(100, 0).as(2, 1)}, f32(32, 110).as(1, 2, 1)),
	is("Einsum", 0, attributes{"equation": "ij,ij->i"}, arrays{grid, grid}, f32(5, 50)),
	is("Det", 0, nil, arrays{f32(0, 2, 1, 3, 0, 0, 1, 1, 4).as(3, 3)}, f32(-21).as()),
	is("Conv", 0, attributes{"auto_pad": "SAME_LOWER", "group": 1}, arrays{counting(1, 1, 3), f32(1, 10).as(1, 1, 2), f32(1)}, f32(1, 11, 22).as(1, 1, 3)),
	is("ConvTranspose", 0, attributes{"strides": []int{2}, "output_shape": []int{5}},
		arrays{f32(1, 2).as(1, 1, 2), f32(1, 10).as(1, 1, 2), f32(1)}, f32(2, 11, 3, 21, 1).as(1, 1, 5)),
	is("CausalConvWithState", 0, attributes{"dilation": 2}, arrays{f32(3).as(1, 1, 1), f32(1, 10).as(1, 1, 2), {}, f32(1, 2).as(1, 1, 2)},
		f32(31).as(1, 1, 1), f32(2, 3).as(1, 1, 2)),
	is("DeformConv", 0, attributes{"strides": []int{3, 3}}, arrays{picture, f32(2).as(1, 1, 1, 1), f32(0.5, 2.5).as(1, 2, 1, 1)}, f32(3.5).as(1, 1, 1, 1)),
	is("Col2Im", 0, attributes{"strides": []int{1, 1}}, arrays{counting(1, 2, 2), i64(1, 3), i64(1, 2)}, f32(0, 3, 3).as(1, 1, 1, 3)),
	is("MaxPool", 0, attributes{"kernel_shape": twos, "strides": twos, "ceil_mode": 1, "storage_order": 1}, arrays{picture},
		f32(4, 5, 7, 8).as(1, 1, 2, 2), i64(4, 7, 5, 8).as(1, 1, 2, 2)),
	is("AveragePool", 0, attributes{"kernel_shape": twos, "strides": twos, "pads": []int{1, 1, 0, 0}}, arrays{picture}, f32(0, 1.5, 4.5, 6).as(1, 1, 2, 2)),
	is("LpPool", 0, attributes{"kernel_shape": twos, "dilations": twos, "p": 1}, arrays{picture}, f32(16).as(1, 1, 1, 1)),
	is("GlobalAveragePool", 0, nil, arrays{picture}, f32(4).as(1, 1, 1, 1)),
	is("MaxUnpool", 0, attributes{"kernel_shape": []int{2}}, arrays{f32(5, 6).as(1, 1, 2), i64(0, 2).as(1, 1, 2)}, f32(5, 0, 6).as(1, 1, 3)),
	is("MaxRoiPool", 0, attributes{"pooled_shape": []int{1, 2}}, arrays{picture, f32(0, 1, 0, 2, 1).as(1, 5)}, f32(4, 5).as(1, 1, 1, 2)),

	is("LayerNormalization", 0, attributes{"epsilon": 0.0}, arrays{f32(1, 5), f32(3), f32(1, 0)}, f32(-2, 3), f32(3), f32(0.5)),
	is("RMSNormalization", 0, attributes{"epsilon": 0.0}, arrays{f32(1, 7).as(1, 2), f32(5, 10)}, f32(1, 14).as(1, 2)),
	is("BatchNormalization", 0, attributes{"epsilon": 1.0}, arrays{f32(7, 3).as(2, 1), f32(3), f32(1), f32(5), f32(3)}, f32(4, -2).as(2, 1)),
	is("InstanceNormalization", 0, attributes{"epsilon": 0.0}, arrays{f32(1, 5).as(1, 1, 2), f32(3), f32(1)}, f32(-2, 4).as(1, 1, 2)),
	is("GroupNormalization", 0, attributes{"num_groups": 1, "epsilon": 0.0}, arrays{f32(1, 5).as(1, 2), f32(3, 2), f32(1, 0)}, f32(-2, 2).as(1, 2)),
	is("GroupNormalization", 18, attributes{"num_groups": 1, "epsilon": 0.0}, arrays{f32(1, 5).as(1, 2), f32(3), f32(1)}, f32(-2, 4).as(1, 2)),
	is("MeanVarianceNormalization", 0, attributes{"axes": []int{0}}, arrays{f32(1, 5)}, f32(-1, 1)),
	is("LpNormalization", 0, nil, arrays{f32(3e30, 4e30, 0, 0).as(2, 2)}, f32(0.6, 0.8, 0, 0).as(2, 2)),
	is("LRN", 0, attributes{"size": 2, "alpha": 2.0, "beta": 0.5, "bias": 0.0}, arrays{f32(3, 4).as(1, 2)}, f32(0.6, 1).as(1, 2)),
	is("Dropout", 0, nil, arrays{f32(1, 2), f32(0.5).as(), bools(0).as()}, f32(1, 2), bools(1, 1)),
	is("Bernoulli", 0, nil, arrays{f32(0, 1)}, f32(0, 1)),
	is("Multinomial", 0, attributes{"sample_size": 2}, arrays{f32(-inf, 0).as(1, 2)}, of(oa.I32, 1, 1).as(1, 2)),
	is("RandomNormal", 0, attributes{"shape": []int{2}, "mean": 3.0, "scale": 0.0}, nil, f32(3, 3)),

	is("DFT", 0, attributes{"inverse": 1, "onesided": 1}, arrays{f32(6, 0, -2, 2, -2, 0).as(3, 2), i64(4).as(), i64(0).as()}, counting(4, 1)),
	is("STFT", 0, nil, arrays{counting(1, 4, 1), i64(2).as(), f32(1, 10)}, f32(10, 0, -10, 0, 32, 0, -28, 0).as(1, 2, 2, 2)),
	is("HannWindow", 0, nil, arrays{i64(4).as()}, f32(0, 0.5, 1, 0.5)),
	is("MelWeightMatrix", 0, nil, arrays{i64(1).as(), i64(15).as(), i64(4000).as(), f32(0).as(), f32(4900).as()}, f32(0, 0.5, 1, 5.0/6, 4.0/6, 0.5, 2.0/6, 1.0/6).as(8, 1)),
}

func TestExamples(t *testing.T) {
	enginetest.Each(t, func(t *testing.T, e *oa.Engine) {
		for _, x := range examples {
			if tries(e, x.op, "Mod", "BitCast", "Gather", "NonZero", "Pad") {
				x.check(t, e, tolerance{1e-6, 0}, x.want...)
			}
		}
	})
}
