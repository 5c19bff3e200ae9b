package bench

import (
	"fmt"

	"github.com/scoria-ml/scoria/oa"
)

// GPU returns workloads that are large enough to fill a data-centre GPU, named gpu/CASE. Those on 256 MB are to be read
// against gpu/copy, and gpu/grouped_64 against gpu/gemm_ungrouped, which does as much arithmetic.
func GPU() []Workload { return gpuKernels(4096) }

func gpuKernels(side int) []Workload {
	rows := []int{4 * side, side}
	pass := func(name string, passes float64, f func(x *oa.Matrix) (result, error)) Workload {
		return unary(name+", "+dims(rows...), rows, passes, f).named(name)
	}
	list := []Workload{
		gemm(side, side, side).named(fmt.Sprint("gemm_", side)),
		narrowGemm(oa.F16, side, side, side, false).named(fmt.Sprint("f16_gemm_", side)),
		narrowGemm(oa.F16, 2*side, 2*side, 2*side, false).named(fmt.Sprint("f16_gemm_", 2*side)),
		pass("copy", 2, func(x *oa.Matrix) (result, error) { return oa.Copy(x) }),
		pass("scale", 2, func(x *oa.Matrix) (result, error) { return oa.Scale(x, 3) }),
		pass("sum", 1, func(x *oa.Matrix) (result, error) { return oa.Sum(x, 1) }),
		softmax(-1, rows...).named("softmax"),
		norm("RMSNorm", rows, func(x, weight, _ *oa.Matrix) (result, error) {
			return oa.RMSNorm(x, weight, normEpsilon)
		}).named("rms_norm"),
		norm("LayerNorm", rows, func(x, weight, bias *oa.Matrix) (result, error) {
			return oa.LayerNorm(x, weight, bias, normEpsilon)
		}).named("layer_norm"),
		grouped(16*side, side/4, side/4, 64, func(int) float64 { return 1 }).named("grouped_64"),
		gemm(16*side, side/4, side/4).named("gemm_ungrouped"),
	}
	for i := range list {
		list[i].Name = "gpu/" + list[i].Name
	}
	return list
}

// narrowGemm multiplies F16 or BF16 operands. Flipped ones are stored column by column.
func narrowGemm(dtype oa.DType, m, n, k int, flipped bool) Workload {
	return Workload{
		Summary: dtype.String() + " A times B transposed, " + dims(m, n, k),
		Flops:   2 * product(m, n, k),
		prepare: func(in *Instance) step {
			operand := func(rows int) *oa.Matrix {
				if flipped {
					return in.input(in.draw(k, rows).Cast(dtype).Permute(1, 0))
				}
				return in.input(in.draw(rows, k).Cast(dtype))
			}
			a, b := operand(m), operand(n)
			return func() (result, error) { return oa.MatMulNT(a, b) }
		},
	}
}

const normEpsilon = 1e-5

func norm(name string, shape []int, f func(x, weight, bias *oa.Matrix) (result, error)) Workload {
	return Workload{
		Summary: name + ", " + dims(shape...),
		Bytes:   2 * f32Bytes * product(shape...),
		prepare: func(in *Instance) step {
			x, weight, bias := in.normal(shape...), in.normal(shape[1]), in.normal(shape[1])
			return func() (result, error) { return f(x, weight, bias) }
		},
	}
}
