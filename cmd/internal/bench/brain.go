package bench

import "github.com/scoria-ml/scoria/oa"

// brainProducts returns the table's products of BF16 matrices: square ones, a layer's over a long and a short prompt, the
// two of its gradient, attention's, and a mixture's.
func brainProducts() []Workload {
	return []Workload{
		narrowGemm(oa.BF16, 1024, 1024, 1024, false).named("bf16_gemm_1024"),
		narrowGemm(oa.BF16, 2048, 2048, 2048, false).named("bf16_gemm_2048"),
		narrowGemm(oa.BF16, 512, 1536, 576, false).named("bf16_gemm_prefill"),
		narrowGemm(oa.BF16, 32, 3072, 768, false).named("bf16_gemm_32"),
		brainProduct("A times B, 512x576x1536", []int{512, 1536}, []int{1536, 576}, oa.MatMul).named("bf16_nn"),
		brainProduct("A transposed times B, 1536x576x2048", []int{2048, 1536}, []int{2048, 576}, func(a, b *oa.Matrix) (*oa.Matrix, error) {
			return oa.MatMul(a.Permute(1, 0), b)
		}).named("bf16_tn"),
		brainProduct("A times B, 32 of 256x256x64", []int{32, 256, 64}, []int{32, 64, 256}, oa.MatMul).named("bf16_batched"),
		brainGroups(4096, 512, 256, 8).named("bf16_grouped"),
	}
}

func brainProduct(summary string, left, right []int, multiply func(a, b *oa.Matrix) (*oa.Matrix, error)) Workload {
	return Workload{
		Summary: "BF16 " + summary,
		Flops:   2 * product(left...) * float64(right[len(right)-1]),
		prepare: func(in *Instance) step {
			a := in.input(in.draw(left...).Cast(oa.BF16))
			b := in.input(in.draw(right...).Cast(oa.BF16))
			return func() (result, error) { return multiply(a, b) }
		},
	}
}

func brainGroups(rows, n, k, experts int) Workload {
	return Workload{
		Summary: "BF16 grouped product, " + dims(rows, n, k) + " in even groups",
		Flops:   2 * product(rows, n, k),
		prepare: func(in *Instance) step {
			x := in.input(in.draw(rows, k).Cast(oa.BF16))
			weights := in.input(in.draw(experts, n, k).Cast(oa.BF16))
			offsets := in.input(in.check(oa.Arange(in.engine, oa.I32, experts+1)).MulScalar(float64(rows / experts)))
			return func() (result, error) { return oa.GroupedMatMulNT(x, weights, offsets) }
		},
	}
}
