package tests

import (
	"fmt"
	"testing"

	"github.com/scoria-ml/scoria/oa"
	"github.com/scoria-ml/scoria/tenzr"
	"github.com/scoria-ml/scoria/tenzr/plax"
)

// rowTakers each return a function that gives the rows of a matrix, one for each call and in order.
var rowTakers = map[string]func(x *oa.Matrix) func(i int) *oa.Matrix{
	"Narrow": func(x *oa.Matrix) func(int) *oa.Matrix {
		return func(i int) *oa.Matrix { return x.Narrow(0, i, i+1) }
	},
	"Slice": func(x *oa.Matrix) func(int) *oa.Matrix {
		return func(i int) *oa.Matrix { return x.Slice(0, i, i+1) }
	},
	"Split": func(x *oa.Matrix) func(int) *oa.Matrix {
		return func(i int) *oa.Matrix { return must(oa.Split(x, []int{i, 1, x.Size(0) - i - 1}, 0))[1] }
	},
	"Views": func(x *oa.Matrix) func(int) *oa.Matrix {
		return func(i int) *oa.Matrix { return x.Unsqueeze(0).Permute(2, 0, 1).Narrow(2, i, i+1).Reshape(1, x.Size(1)) }
	},
	"Peeled": func(x *oa.Matrix) func(int) *oa.Matrix {
		return func(int) (row *oa.Matrix) {
			row, x = x.Narrow(0, 0, 1), x.Narrow(0, 1, x.Size(0))
			return row
		}
	},
	"Gather": func(x *oa.Matrix) func(int) *oa.Matrix {
		return func(i int) *oa.Matrix { return x.Gather(list(oa.I32, float64(i)).on(x.Engine())) }
	},
	"GatherLastDim": func(x *oa.Matrix) func(int) *oa.Matrix {
		return func(i int) *oa.Matrix {
			at := must(oa.FullOf(x.Engine(), oa.I32, []int{x.Size(1), 1}, float64(i)))
			return x.Permute(1, 0).GatherLastDim(at).Reshape(1, x.Size(1))
		}
	},
	"DynamicSlice": func(x *oa.Matrix) func(int) *oa.Matrix {
		array := tenzr.FromMatrix(x)
		return func(i int) *oa.Matrix {
			starts := tenzr.FromMatrix(list(oa.I32, float64(i), 0).on(x.Engine()))
			return plax.DynamicSlice(array, starts, []int{1, x.Size(1)}).Matrix()
		}
	},
}

// sumOfRows adds up i+1 times the cubes of row i, for all rows but the last.
func sumOfRows(x *oa.Matrix, taker string) *oa.Matrix {
	row := rowTakers[taker](x)
	total := row(0).Pow(3)
	for i := 1; i < x.Size(0)-1; i++ {
		total = total.Add(row(i).Pow(3).Scale(float64(i + 1)))
	}
	return total.Sum(-1)
}

func TestTheGradientsOfManyPartsAddUp(t *testing.T) {
	each(t, func(t *testing.T, e *oa.Engine) {
		const rows, width = 10, 3
		a := noise(seeded(1), oa.F32, 1, rows, width)
		derivative := func(of func(float64) float64) array {
			return tabulate(oa.F32, a.shape, func(at []int) float64 { return float64((at[0]+1)%rows) * of(a.data[at[0]*width+at[1]]) })
		}
		for taker := range rowTakers {
			// Each row is taken twice and the whole once, so that the parts come to outweigh their tensor.
			loss := func(x matrices) *oa.Matrix {
				return sumOfRows(x[0], taker).Add(x[0].Sum(-1).Scale(0)).Add(sumOfRows(x[0], taker))
			}
			slope := func(x matrices) *oa.Matrix { return gradients(x, []int{0}, loss)[0] }
			want := derivative(func(x float64) float64 { return 6 * x * x })
			expect(t, taker, slope(matrices{a.on(e)}), want)
			if isCPU(e) || taker == "Narrow" || taker == "Gather" {
				expect(t, taker+" in a plan", run(capture(slope), a.on(e)), want)
			}
			second := gradients(matrices{a.on(e)}, []int{0}, func(x matrices) *oa.Matrix { return slope(x).Sum(-1) })
			expect(t, taker+" twice", second[0], derivative(func(x float64) float64 { return 12 * x }))
		}
	})
}

// A kernel that wrote the whole tensor for each part would show in the profile's sizes.
func TestAPartsGradientCostsWhatThePartDoes(t *testing.T) {
	e := shared(t, "cpu", 1)
	for taker := range rowTakers {
		loss := sumOfRows(counting(oa.F32, 101, 7).leafOn(e), taker)
		check(t, e.StartProfile(), loss.Backward())
		whole := 0
		for _, kernel := range must(e.StopProfile()).Kernels {
			if sizes := kernel.Sizes; sizes == "[707]" || sizes == "[101 7]" || sizes == "[7 101]" {
				whole++
			}
		}
		if whole == 0 || whole > 6 {
			t.Errorf("%s: %d kernels pass over the whole tensor", taker, whole)
		}
	}
}

func BenchmarkGradientOfParts(b *testing.B) {
	e := must(oa.NewEngine())
	defer e.Close()
	for taker := range rowTakers {
		for _, rows := range []int{64, 256, 2560} {
			b.Run(fmt.Sprint(taker, "/", rows), func(b *testing.B) {
				x := must(oa.Ones(e, []int{rows, 4096}))
				check(b, x.SetRequiresGrad(true))
				for b.Loop() {
					scoped(func() { check(b, sumOfRows(x, taker).Backward(), e.Sync(b.Context())) })
				}
			})
		}
	}
}

func BenchmarkTracingALoop(b *testing.B) {
	e := must(oa.NewEngine())
	defer e.Close()
	for name, loop := range map[string]func(x, w *oa.Matrix) (matrices, error){
		"Recurrence": func(x, w *oa.Matrix) (matrices, error) {
			h := x.Narrow(0, 0, 1)
			for i := range x.Size(0) {
				h = h.MatMulNT(w).Add(x.Narrow(0, i, i+1)).Tanh()
			}
			return nil, h.Sum(-1).Backward()
		},
		"Pointwise": func(x, w *oa.Matrix) (matrices, error) {
			h := w
			for range x.Size(0) {
				h = h.Mul(w).AddScalar(1).Tanh()
			}
			return nil, h.Sum(-1).Backward()
		},
		"Rows": func(x, _ *oa.Matrix) (_ matrices, err error) {
			x, rows := x.Detach(), matrices{}
			for i := 1; i < x.Size(0) && err == nil; i++ {
				rows = append(rows, x.Narrow(0, i-1, i).Softmax(-1))
				err = x.Narrow(0, i, i+1).AddInPlace(rows[i-1])
			}
			return matrices{oa.Chain(oa.Concat(rows, 0)), oa.Chain(oa.Concat(rows, 1))}, err
		},
		"Results": func(x, w *oa.Matrix) (all matrices, _ error) {
			for range x.Size(0) {
				w = w.Sin()
				all = append(all, w)
			}
			return all, nil
		},
	} {
		for _, steps := range []int{1000, 4000, 40000} {
			b.Run(fmt.Sprint(name, "/", steps), func(b *testing.B) {
				x, w := counting(oa.F32, steps, 8).leafOn(e), counting(oa.F32, 8, 8).leafOn(e)
				for b.Loop() {
					scoped(func() { must(runOnce(func(...*oa.Matrix) (matrices, error) { return loop(x, w) })) })
				}
			})
		}
	}
}
