package tests

import (
	"context"
	"errors"
	"fmt"
	"math"
	"reflect"
	"regexp"
	"runtime"
	"strings"
	"testing"

	"github.com/scoria-ml/scoria/internal/enginetest"
	"github.com/scoria-ml/scoria/oa"
)

// refusals lists calls by the kind of their error. Each is a matrix that carries it, or the error itself.
func refusals(e *oa.Engine) map[error][]any {
	of := func(dtype oa.DType, shape ...int) *oa.Matrix { return must(oa.FullOf(e, dtype, shape, 1)) }
	f := func(shape ...int) *oa.Matrix { return of(oa.F32, shape...) }
	i := func(shape ...int) *oa.Matrix { return of(oa.I32, shape...) }
	x, leaf, plan := f(2, 3), list(oa.F32, 1, 2, 3).leafOn(e), must(oa.MoEExpertPlan(i(2, 2), 3))
	notANumber, endless, heads := float32(nan), float32(inf), f(1, 2, 2, 4)
	epilogue := func(e oa.MatmulEpilogue) *oa.Matrix { return x.MatMulNTEpilogue(f(4, 3), e) }
	return map[error][]any{
		oa.ErrShape: {
			errorOf(oa.FromF32On(e, []int{2, 2}, make([]float32, 3))),
			errorOf(oa.FromBytes(e, oa.F16, []int{2}, make([]byte, 5))),
			x.Add(f(2)), x.Div(f(0, 3)), x.AddInPlace(f(2, 2, 3)), f(3).MulInPlace(x), x.CopyFrom(f(5)),
			errorOf(x.Item()),
			x.Reshape(7), x.View(4), x.Permute(1, 0).View(6), errorOf(oa.Split(x, []int{1, 1}, 1)),
			errorOf(oa.Concat(matrices{x, f(3, 3)}, 1)), errorOf(oa.Concat(matrices{x, f(3)}, 0)),
			x.MatMulNT(f(3, 2)), x.MatMulNT(f(3)), f(1, 2, 3).MatMulNT(x), x.MatMul(x), f(2, 2, 2).MatMul(f(3, 2, 2)),
			x.Linear(f(4, 2), nil), x.Linear(f(4, 3), f(3)),
			epilogue(oa.MatmulEpilogue{Alpha: 1, RowScale: f(4)}),
			epilogue(oa.MatmulEpilogue{Alpha: 1, ColScale: f(2, 2)}),
			epilogue(oa.MatmulEpilogue{Alpha: 1, DiagOutput: f(4)}),
			f(3).Gather(i(1)), x.GatherLastDim(i(3, 1)), x.GatherLastDim(i(2)), f(2, 0).GatherLastDim(i(2, 1)),
			errorOf(oa.TopK(f(2, 0), 1, -1)), x.SetRows(i(1), f(1, 2)),
			f(3).CategoricalAccuracyCount(i()), x.CategoricalAccuracyCount(i(3)),
			x.MaskedCategoricalAccuracyCount(i(2), f(3)),
			f(1, 2, 3).SampleLogits(1, 0, 1, 1), x.SampleLogitsAt(1, 0, 1, of(oa.U64, 1)),
			i(4).TopKMask(3), errorOf(oa.MoEExpertPlan(i(4), 3)), x.MoERouteWeights(i(3, 1)), f(3, 3).MoEGather(plan),
			x.GroupedMatMulNT(f(2, 4, 2), i(3)), x.GroupedMatMulNT(f(2, 4, 3), i(2)), x.GroupedMatMulNT(f(4, 3), i(5)),
			f(3, 3).MoECombine(f(2, 2), plan), f(4, 3).MoECombine(f(2, 1), plan),
			oa.MoERoutingBiasUpdate(x, f(2), 1, 0.1), oa.MoERoutingBiasUpdate(x, f(3, 1), 1, 0.1),
			x.RMSNorm(f(2), 0), x.LayerNorm(f(3), f(2), 0), x.SwiGLU(), heads.RoPE(f(2, 4), f(2, 4)),
			x.CrossEntropy(i(3)), f(2, 1).MSELoss(f(2)), errorOf(oa.Stack(matrices{x, f(3, 2)}, 0)), x.IndexSelect(i(1, 1), 0),
			x.Conv2d(heads, nil, oa.Conv2dOptions{}), heads.Conv2d(f(1, 3, 1, 1), nil, oa.Conv2dOptions{}),
			heads.Conv2d(heads, f(2), oa.Conv2dOptions{}), heads.Conv2d(f(1, 2, 3, 3), nil, oa.Conv2dOptions{}),
			x.MaxPool2d(oa.Pool2dOptions{}), heads.AvgPool2d(oa.Pool2dOptions{Size: [2]int{3, 3}}),
			heads.Attention(f(1, 2, 3, 4), f(1, 2, 3, 4), oa.AttentionOptions{}),
			leaf.Scale(2).Backward(), leaf.AccumulateGrad(f(2)),
		},
		oa.ErrDType: {
			errorOf(oa.FullOf(e, 13, []int{1}, 0)), errorOf(oa.FromBytes(e, 200, nil, nil)), x.Cast(13),
			errorOf(oa.Read[int32](x)),
			oa.WithData(x, func([]float64) error { return nil }),
			x.Add(i(2, 3)), x.Mul(of(oa.F16, 1)), x.SubInPlace(i(3)), errorOf(oa.Concat(matrices{x, i(2, 3)}, 0)),
			i(2).Exp(), i(2).Log(), i(2).Sqrt(), i(2).Sin(), i(2).Cos(), i(2).Reciprocal(), i(2).Pow(0.5), i(2).Mean(0),
			i(2).Softmax(0), i(2).LogSoftmax(0), x.MatMulNT(i(2, 3)), of(oa.F16, 2, 3).Linear(x, nil),
			epilogue(oa.MatmulEpilogue{Alpha: 1, RowScale: i(2)}),
			epilogue(oa.MatmulEpilogue{Alpha: 1, DiagOutput: i(2)}),
			x.Gather(f(1)), x.Gather(of(oa.Bool, 1)), x.GatherLastDim(f(2, 1)), x.TopKMask(3),
			errorOf(oa.MoEExpertPlan(x, 3)),
			i(2, 3).CategoricalAccuracyCount(i(2)), x.CategoricalAccuracyCount(f(2)),
			x.MaskedCategoricalAccuracyCount(i(2), i(2)),
			i(2).Dropout(0.5, 1), i(2).PhiloxUniform(0, 1, 1), i(2).PhiloxNormal(0, 1, 1),
			i(2).SampleLogits(1, 0, 1, 1), i(2).Norm(0), x.L1Loss(of(oa.F16, 2, 3)), x.Where(x, x), x.MaskedFill(x, 0),
			of(oa.Bool, 2).Mean(0), x.IndexSelect(f(1), 0),
			oa.MoERoutingBiasUpdate(i(2, 3), f(3), 1, 0.1), oa.MoERoutingBiasUpdate(x, i(3), 1, 0.1),
			heads.Attention(heads, heads, oa.AttentionOptions{Mask: f(1)}), i(2).SetRequiresGrad(true),
		},
		oa.ErrArgument: {
			errorOf(oa.Ones(nil, nil)), errorOf(oa.Ones(&oa.Engine{}, nil)), errorOf(oa.Ones(e, []int{2, -1})),
			errorOf(oa.Ones(e, []int{1 << 31})), errorOf(oa.Ones(e, []int{1 << 32, 1 << 32})),
			errorOf(oa.Ones(e, make([]int, 9))),
			errorOf(oa.FromF32On(e, []int{math.MaxInt, 2}, nil)), f(1<<16, 1).Add(f(1 << 16)),
			f(1<<16, 0).MatMulNT(f(1<<16, 0)),
			x.Reshape(-2, 3), x.Reshape(-1, -1), x.Permute(0), x.Permute(0, 0), x.Permute(0, 2), x.Unsqueeze(3),
			f(1, 1, 1, 1, 1, 1, 1, 1).Unsqueeze(0),
			x.Transpose(0, 2), x.Transpose(1, -1), x.Slice(2, 0, 1), x.Slice(1, 2, 1), x.Slice(1, -1, 2),
			x.Narrow(1, 0, 4),
			x.Narrow(0, math.MinInt, math.MaxInt), errorOf(oa.Concat(nil, 0)), errorOf(oa.Concat(matrices{x}, 2)),
			x.RepeatInterleave(0, 0), x.RepeatInterleave(1<<30, 1), x.RepeatInterleave(math.MaxInt, 0),
			x.RepeatInterleave(1, 2),
			errorOf(oa.Stack(nil, 0)), errorOf(oa.Stack(matrices{x}, 3)), errorOf(oa.Arange(e, oa.I32, -1)),
			x.IndexSelect(i(1), 2), x.Var(0, -1), x.Var(2, 0), x.CumSum(2), heads.MaxPool2d(oa.Pool2dOptions{}),
			heads.MaxPool2d(oa.Pool2dOptions{Size: [2]int{1, 1}, Padding: [2]int{1, 0}}),
			heads.Conv2d(heads, nil, oa.Conv2dOptions{Padding: [2]int{-1, 0}}),
			heads.Conv2d(heads, nil, oa.Conv2dOptions{Stride: [2]int{-1, 0}}),
			x.Sum(2), x.Sum(-2), x.Sum(1 << 32), x.Softmax(2), x.LogSoftmax(-3),
			errorOf(oa.TopK(x, -1, -1)), errorOf(oa.TopK(x, 1, 2)), errorOf(x.At(6)), errorOf(x.At(-1)), x.Set(6, 0),
			x.Dropout(1, 1), x.Dropout(-0.1, 1), x.Dropout(notANumber, 1), x.SampleLogits(notANumber, 0, 1, 1),
			x.SampleLogits(1, 0, notANumber, 1), x.PhiloxUniform(1, 1, 1), x.PhiloxUniform(0, endless, 1),
			x.PhiloxNormal(0, -1, 1), x.PhiloxNormal(notANumber, 1, 1), x.RMSNorm(f(3), -1),
			i(2, 2).TopKMask(0), i(2, 2).TopKMask(1 << 30), errorOf(oa.MoEExpertPlan(i(2, 2), 0)),
			x.MoEGather(oa.ExpertPlan{}),
			oa.MoERoutingBiasUpdate(x, f(3), 0, 0.1), oa.MoERoutingBiasUpdate(x, f(3), 4, 0.1),
			oa.MoERoutingBiasUpdate(x, f(3), 1, 0), oa.MoERoutingBiasUpdate(x, f(3), 1, endless),
			epilogue(oa.MatmulEpilogue{}), epilogue(oa.MatmulEpilogue{Alpha: 1, RowOp: 2}),
			x.CopyFrom(&oa.Matrix{}), new(oa.Matrix).CopyFrom(x), x.Permute(1, 0).SetRows(i(1), f(1, 2)), x.To(nil),
			f(1).Backward(), x.GradMatrix(), leaf.Neg().SetRequiresGrad(false), leaf.Neg().AccumulateGrad(f(3)),
			leaf.Zero(), leaf.Set(0, 1), leaf.Narrow(0, 0, 1).AddScalarInPlace(1), x.AddInPlace(leaf),
			f(3).CopyFrom(leaf),
			oa.MoERoutingBiasUpdate(x, leaf, 1, 0.1), oa.WithData(leaf, func(v []float32) error { v[0]++; return nil }),
			oa.WithData[float32](x, nil), oa.NoGrad(nil), errorOf(oa.Scope(nil)), run(oa.Capture(nil)), run(nil),
			errorOf(oa.NewEngine(oa.WithDevice("gpu"))), errorOf(oa.NewEngine(oa.WithDevice("vulkan:-1"))),
			errorOf(oa.NewEngine(nil)),
			errorOf(oa.NewEngine(oa.WithThreads(0))), errorOf(oa.NewEngine(oa.WithMemoryLimit(-1))),
		},
		oa.ErrNoDevice: {errorOf(oa.NewEngine(oa.WithDevice("vulkan:99")))},
	}
}

func TestRefusalsAreTyped(t *testing.T) {
	t.Parallel()
	namesTheCall := regexp.MustCompile(`^oa\.[A-Z][\w.]+: \w|^oa\.[\w.]+: \[`)
	each(t, func(t *testing.T, e *oa.Engine) {
		for kind, calls := range refusals(e) {
			for i, call := range calls {
				err, _ := call.(error)
				if m, ok := call.(*oa.Matrix); ok {
					err = m.Err()
				}
				if !errors.Is(err, kind) || !namesTheCall.MatchString(err.Error()) {
					t.Errorf("case %d of %q: got %v", i, kind, err)
				}
			}
		}
	})
}

func TestAnErrorIsCarriedWithItsPlace(t *testing.T) {
	e := shared(t, "cpu", 2)
	a, b := must(oa.Ones(e, []int{4, 8})), must(oa.Ones(e, []int{5, 7}))
	const message = "oa.MatMulNT: inner sizes differ: left [4 8], right [5 7]"
	expectEqual(t, "the message", errorOf(oa.MatMulNT(a, b)).Error(), message)

	_, _, line, _ := runtime.Caller(0)
	first := a.MatMulNT(b)
	later := a.Add(first.Exp()).Mul(a.Reshape(5)).Sum(9)
	for _, err := range []error{later.Err(), errorOf(later.ReadF32()), errorOf(oa.Add(nil, later)), a.CopyFrom(later),
		later.Backward()} {
		expectEqual(t, "the carried message", err.Error(), fmt.Sprintf("%s (at refusals_test.go:%d)", message, line+1))
	}
	expectEqual(t, "whether String shows it", strings.Contains(later.String(), message), true)
}

// Each input of each op in turn is without storage, closed, failed or on another engine.
func TestEveryOpRefusesUnusableInputs(t *testing.T) {
	e, other := shared(t, "cpu", 2), shared(t, "cpu", 1)
	for _, r := range table() {
		inputs := r.draw(oa.F32, 4)
		for i, a := range inputs {
			closed := a.on(e)
			check(t, closed.Close())
			bad := map[*oa.Matrix]error{{}: oa.ErrArgument, closed: oa.ErrClosed,
				oa.Chain(nil, oa.ErrDeviceLost): oa.ErrDeviceLost}
			if len(inputs) > 1 {
				bad[a.on(other)] = oa.ErrEngineMismatch
			}
			for m, want := range bad {
				var x matrices
				for _, a := range inputs {
					x = append(x, a.on(e))
				}
				x[i] = m
				if err := r.call(x).Err(); !errors.Is(err, want) {
					t.Errorf("%s with input %d: got %v, want %v", r.name, i, err, want)
				}
			}
		}
	}
}

// Every method gets zero values as arguments, on receivers that are nil, zero, closed and sound.
func TestNoMethodPanics(t *testing.T) {
	dead := enginetest.Open(t, "cpu")
	orphan, closed := list(oa.F32, 1).on(dead), list(oa.F32, 1).on(shared(t, "cpu", 2))
	check(t, dead.Close(), closed.Close())
	for _, receiver := range []any{
		(*oa.Matrix)(nil), &oa.Matrix{}, orphan, closed, closed.Neg(), list(oa.F32, 1).on(shared(t, "cpu", 2)),
		(*oa.Engine)(nil), &oa.Engine{}, dead, (*oa.Plan)(nil), &oa.Plan{}, oa.Device{}, (*oa.GradNode)(nil),
		oa.AutogradMeta{},
		oa.MemoryPlacement{}, &oa.MatmulEpilogue{}, oa.Profile{}, oa.PlanDescription{}, oa.DType(99), oa.ScaleOp(9),
	} {
		for method, call := range reflect.ValueOf(receiver).Methods() {
			var arguments []reflect.Value
			for parameter := range call.Type().Ins() {
				arguments = append(arguments, reflect.Zero(parameter))
			}
			if call.Type().IsVariadic() {
				call.CallSlice(arguments)
			} else if method.Name != "Close" {
				call.Call(arguments)
			}
		}
	}
	expectError(t, orphan.Neg().Err(), oa.ErrClosed)
	expectError(t, dead.Sync(context.Background()), oa.ErrClosed)
	expectError(t, errorOf(oa.Ones(dead, nil)), oa.ErrClosed)
	check(t, orphan.Close(), dead.Close(), (*oa.Matrix)(nil).Close(), (*oa.Engine)(nil).Close(),
		(*oa.Plan)(nil).Close())
	check(t, new(oa.Matrix).Close(), new(oa.Engine).Close(), new(oa.Plan).Close())
}
