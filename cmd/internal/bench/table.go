package bench

import (
	"fmt"

	"github.com/scoria-ml/scoria/cmd/internal/train"
	"github.com/scoria-ml/scoria/oa"
	"github.com/scoria-ml/scoria/tenzr/plax"
)

const f32Bytes = 4

// Table returns the workloads that are compared with other libraries.
func Table() []Workload {
	return append(append(kernels(1), brainProducts()...), tinyAdd().named("tiny_add"),
		training("default training step", false, train.F32).named("train"),
		training("default training step, not captured", true, train.F32).named("train_eager"),
		training("default training step in BF16", false, train.BF16).named("train_bf16"))
}

// kernels returns the table's kernels, each with scale times its work.
func kernels(scale int) []Workload {
	return []Workload{
		gemm(256*scale, 256, 256).named("gemm_256"),
		gemm(1024*scale, 1024, 1024).named("gemm_1024"),
		gemm(2048*scale, 2048, 2048).named("gemm_2048"),
		gemm(1000*scale, 777, 333).named("gemm_odd"),
		gemm(32, 3072*scale, 768).named("gemm_32x3072x768"),
		gemm(1, 4096*scale, 4096).named("gemv_4096"),
		epilogue(2048*scale, 2048, 64).named("epilogue"),
		chain(scale << 22).named("chain"),
		softmax(-1, 4096*scale, 1024).named("softmax"),
		topK(50, 64, 50257*scale).named("topk"),
		sorting(scale << 20).named("sort"),
		normal(scale << 22).named("normal"),
		conv(8*scale, 64, 56).named("conv"),
		moe(2048*scale, 256, 512, 8, 2).named("moe_e8"),
		moe(2048*scale, 256, 128, 64, 8).named("moe_e64"),
	}
}

func gemm(m, n, k int) Workload { return gemmStored(m, n, k, false, false) }

// gemmStored is a product whose [m,k] and [n,k] operands may be transposed views.
func gemmStored(m, n, k int, flipLeft, flipRight bool) Workload {
	w := Workload{Summary: "A times B transposed, " + dims(m, n, k), Flops: 2 * product(m, n, k)}
	if min(m, n, k) <= 4 {
		w.Bytes = f32Bytes * (product(m, k) + product(n, k) + product(m, n))
	}
	w.prepare = func(in *Instance) step {
		operand := func(rows int, flipped bool) *oa.Matrix {
			if flipped {
				return in.input(in.draw(k, rows).Permute(1, 0))
			}
			return in.normal(rows, k)
		}
		a, b := operand(m, flipLeft), operand(n, flipRight)
		return func() (result, error) { return oa.MatMulNT(a, b) }
	}
	return w
}

func epilogue(m, n, k int) Workload {
	return Workload{
		Summary: dims(m, n, k) + " with alpha, beta, two scales, clamp and pow 1.5",
		Flops:   2 * product(m, n, k),
		prepare: func(in *Instance) step {
			a, b := in.normal(m, k), in.normal(n, k)
			after := oa.MatmulEpilogue{
				Alpha: 0.5, Beta: 1,
				RowScale: in.input(in.draw(m).Abs().AddScalar(1)), RowOp: oa.ScaleDivide,
				ColScale: in.input(in.draw(n).Abs().AddScalar(1)), ColOp: oa.ScaleDivide,
				ClampMin: new(0.0), ClampMax: new(4.0), PowExponent: new(1.5),
			}
			return func() (result, error) { return oa.MatMulNTEpilogue(a, b, after) }
		},
	}
}

func chain(n int) Workload {
	return Workload{
		Summary: fmt.Sprintf("captured sqrt(abs(exp(x/2)*y + x)) + 1, %dM", n>>20),
		Bytes:   3 * f32Bytes * product(n),
		prepare: func(in *Instance) step {
			return in.captured(func(v ...*oa.Matrix) (*oa.Matrix, error) {
				x, y := v[0], v[1]
				return oa.AddScalar(x.MulScalar(0.5).Exp().Mul(y).Add(x).Abs().Sqrt(), 1)
			}, in.normal(n), in.normal(n))
		},
	}
}

// unary is a workload with one normal input, which moves the given multiple of that input's bytes.
func unary(summary string, shape []int, passes float64, f func(x *oa.Matrix) (result, error)) Workload {
	return Workload{
		Summary: summary,
		Bytes:   passes * f32Bytes * product(shape...),
		prepare: func(in *Instance) step {
			x := in.normal(shape...)
			return func() (result, error) { return f(x) }
		},
	}
}

func softmax(axis int, shape ...int) Workload {
	return unary("softmax, "+dims(shape...), shape, 2, func(x *oa.Matrix) (result, error) { return oa.Softmax(x, axis) })
}

func topK(k int, shape ...int) Workload {
	return unary(fmt.Sprintf("top %d of %s", k, dims(shape...)), shape, 1, func(x *oa.Matrix) (result, error) {
		top, err := oa.TopK(x, k, -1)
		return top.Values, err
	})
}

func normal(n int) Workload {
	return unary(fmt.Sprintf("normal random, %dM", n>>20), []int{n}, 1, func(like *oa.Matrix) (result, error) {
		return oa.PhiloxNormal(like, 0, 1, 0)
	})
}

func sorting(shape ...int) Workload {
	return Workload{
		Summary: "sort, " + dims(shape...),
		Bytes:   2 * f32Bytes * product(shape...),
		prepare: func(in *Instance) step {
			x := in.array(in.normal(shape...))
			return func() (result, error) { return plax.Sort(x, len(shape)-1, false), nil }
		},
	}
}

func conv(batch, channels, side int) Workload {
	return Workload{
		Summary: fmt.Sprintf("3x3 convolution, %s to %d", dims(batch, channels, side, side), channels),
		Flops:   2 * product(batch, channels, side, side, channels, 3, 3),
		prepare: func(in *Instance) step {
			x, w := in.array(in.normal(batch, channels, side, side)), in.array(in.normal(channels, channels, 3, 3))
			return func() (result, error) { return plax.Conv2d(x, w, [2]int{1, 1}, [2]int{1, 1}), nil }
		},
	}
}

func tinyAdd() Workload {
	const calls = 1000
	return Workload{
		Summary: "add of 16 elements, inside a Scope",
		Calls:   calls,
		prepare: func(in *Instance) step {
			x := in.normal(16)
			return func() (result, error) {
				for range calls - 1 {
					if _, err := oa.Add(x, x); err != nil {
						return nil, err
					}
				}
				return oa.Add(x, x)
			}
		},
	}
}
