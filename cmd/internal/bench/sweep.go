package bench

import (
	"fmt"
	"slices"

	"github.com/scoria-ml/scoria/oa"
	"github.com/scoria-ml/scoria/tenzr"
	"github.com/scoria-ml/scoria/tenzr/plax"
)

// Sweep returns awkward shapes, layouts and dtypes, named sweep/GROUP/CASE. A rate far below its neighbours' is a cliff.
func Sweep() []Workload {
	all := slices.Concat(shapes(), layouts(), batches(), dtypes(), mathFunctions(), reductions(), rearrangements(),
		indexing(), expertLoads(), depthwise())
	for _, w := range kernels(10) {
		all = append(all, w.named("x10/"+w.Name))
	}
	for i := range all {
		all[i].Name = "sweep/" + all[i].Name
	}
	return all
}

func shapes() (list []Workload) {
	add := func(group string, sizes ...[3]int) {
		for _, s := range sizes {
			list = append(list, gemm(s[0], s[1], s[2]).named(group+"/"+dims(s[:]...)))
		}
	}
	add("odd", [][3]int{{65, 65, 65}, {127, 129, 131}, {255, 257, 253}, {513, 511, 515}, {1023, 1025, 1021}}...)
	for _, thin := range []int{1, 2, 4, 8, 16, 33} {
		add("skinny", [][3]int{{thin, 2048, 2048}, {2048, thin, 2048}, {2048, 2048, thin}, {thin, thin, 1 << 17}}...)
	}
	for _, side := range []int{1, 4, 8, 16, 32, 64, 128} {
		add("tiny", [3]int{side, side, side})
	}
	return list
}

// layouts are named as in BLAS: nt is the layout that MatMulNT takes without a view.
func layouts() (list []Workload) {
	for _, s := range [][3]int{{1024, 1024, 1024}, {1, 2048, 2048}, {32, 2048, 2048}, {128, 128, 8192}} {
		for _, layout := range []string{"nt", "nn", "tt", "tn"} {
			w := gemmStored(s[0], s[1], s[2], layout[0] == 't', layout[1] == 'n')
			list = append(list, w.named("transposed/"+dims(s[:]...)+"_"+layout))
		}
	}
	return list
}

func batched(dtype oa.DType, batch, m, n, k int) Workload {
	return Workload{
		Summary: fmt.Sprintf("%d %v product(s) of %s", batch, dtype, dims(m, n, k)),
		Flops:   2 * product(batch, m, n, k),
		prepare: func(in *Instance) step {
			a, b := in.array(in.input(in.draw(batch, m, k).Cast(dtype))), in.array(in.input(in.draw(batch, n, k).Cast(dtype)))
			return func() (result, error) { return plax.DotGeneral(a, b, []int{2}, []int{2}, []int{0}, []int{0}), nil }
		},
	}
}

func batches() (list []Workload) {
	for _, s := range [][4]int{{16384, 4, 4, 4}, {4096, 16, 16, 16}, {512, 1, 256, 64}, {64, 128, 128, 32}, {3, 512, 512, 512}} {
		list = append(list, batched(oa.F32, s[0], s[1], s[2], s[3]).named("batched/"+dims(s[:]...)))
	}
	return list
}

func dtypes() (list []Workload) {
	for _, dtype := range []oa.DType{oa.F32, oa.F16, oa.BF16, oa.F64, oa.I8, oa.I32, oa.I64} {
		for _, s := range [][3]int{{512, 512, 512}, {1, 2048, 2048}} {
			list = append(list, batched(dtype, 1, s[0], s[1], s[2]).named(fmt.Sprintf("dtype/%s_%v", dims(s[:]...), dtype)))
		}
	}
	return list
}

func reduction(op string, shape, axes []int, f func(x *tenzr.Array) *tenzr.Array) Workload {
	return Workload{
		Name:    fmt.Sprintf("reduce/%s_%s_over_%s", op, dims(shape...), dims(axes...)),
		Summary: fmt.Sprintf("%s of %v over axes %v", op, shape, axes),
		Bytes:   f32Bytes * product(shape...),
		prepare: func(in *Instance) step {
			x := in.array(in.normal(shape...))
			return func() (result, error) { return f(x), nil }
		},
	}
}

func reductions() (list []Workload) {
	sum := func(shape []int, axes ...int) Workload {
		return reduction("sum", shape, axes, func(x *tenzr.Array) *tenzr.Array { return plax.ReduceSum(x, axes, false) })
	}
	cube := []int{256, 128, 128}
	list = append(list, sum(cube, 0, 1), sum(cube, 0, 2), sum(cube, 1, 2), sum(cube, 0, 1, 2))
	for _, shape := range [][]int{cube, {1 << 20, 3}, {3, 1 << 20}} {
		for axis := range shape {
			axes := []int{axis}
			list = append(list, sum(shape, axis),
				reduction("max", shape, axes, func(x *tenzr.Array) *tenzr.Array { return plax.ReduceMax(x, axes, false) }),
				reduction("argmax", shape, axes, func(x *tenzr.Array) *tenzr.Array { return plax.Argmax(x, axis) }),
				softmax(axis, shape...).named(fmt.Sprintf("reduce/softmax_%s_over_%d", dims(shape...), axis)))
		}
	}
	return list
}

func rearrangements() (list []Workload) {
	for _, shape := range [][]int{{2048, 2048}, {2047, 2049}, {1 << 20, 3}, {3, 1 << 20}} {
		w := unary("transpose, "+dims(shape...), shape, 2, func(x *oa.Matrix) (result, error) { return oa.Transpose(x, 0, 1) })
		list = append(list, w.named("arrange/transpose_"+dims(shape...)))
	}
	for _, shape := range [][]int{{1 << 17, 8}, {1024, 1024}} {
		list = append(list, sorting(shape...).named("arrange/sort_"+dims(shape...)))
	}
	for _, s := range [][3]int{{2, 1 << 17, 8}, {8, 1 << 14, 64}, {50, 1, 1 << 20}, {2000, 16, 50257}} {
		list = append(list, topK(s[0], s[1], s[2]).named(fmt.Sprintf("arrange/top_%d_of_%s", s[0], dims(s[1:]...))))
	}
	return list
}

func expertLoads() (list []Workload) {
	for _, experts := range []int{8, 64, 512} {
		add := func(load string, share func(i int) float64) {
			list = append(list, grouped(8192, 256, 256, experts, share).named(fmt.Sprintf("experts/%d_%s", experts, load)))
		}
		add("even", func(int) float64 { return 1 })
		add("zipf", func(i int) float64 { return 1 / float64(i+1) })
		add("half_idle", func(i int) float64 { return float64(i % 2) })
		add("one_busy", func(i int) float64 { return float64(max(1-i, 0)) })
	}
	return list
}
