package tests

import (
	"fmt"
	"math"
	"math/rand/v2"
	"testing"

	"github.com/scoria-ml/scoria/oa"
	"github.com/scoria-ml/scoria/tenzr"
	"github.com/scoria-ml/scoria/tenzr/plax"
)

// mixed calls f under mixed precision.
func mixed[T any](f func() T) (result T) {
	if err := oa.MixedPrecision(oa.BF16, func() error { result = f(); return nil }); err != nil {
		panic(err)
	}
	return result
}

// brain is what a product under mixed precision makes of a factor. With those, F32's tolerance holds.
func brain(a array) array { return a.as(oa.BF16).typed(oa.F32) }

func TestMixedProductsAndTheirGradients(t *testing.T) {
	sweep(t, 24, 1, func(r *rand.Rand, _ oa.DType) problem {
		m, n, k := gemmSizes(r)
		k = min(k, 2000)
		x, w := noise(r, oa.F32, 1, m, k), factor(r, weightType(r, oa.F32), k, n, k)
		bias, g := noise(r, oa.F32, 1, n), factor(r, oa.F32, max(m, n), m, n)
		want := []array{zip(productNT(brain(x), brain(w)), bias, add), productNT(brain(g), brain(w).permuted(1, 0))}
		if w.dtype == oa.F32 {
			want = append(want, productNT(brain(g).permuted(1, 0), brain(x).permuted(1, 0)))
		}
		return problem{
			name: fmt.Sprintf("%dx%dx%d", m, n, k), inputs: []array{x, w, bias, g}, want: want,
			call: func(x matrices) matrices {
				return pullBack(x, len(want)-1, x[3], func(x matrices) *oa.Matrix {
					return mixed(func() *oa.Matrix { return x[0].Linear(x[1], x[2]) })
				})
			},
		}
	})
}

func TestMixedBatchedProducts(t *testing.T) {
	sweep(t, 12, 1, func(r *rand.Rand, _ oa.DType) problem {
		m, n, k, batch := extent(r, 70), extent(r, 70), extent(r, 100), 1+r.IntN(5)
		a, b := noise(r, oa.F32, 1, batch, m, k), factor(r, oa.F32, k, pick(r, 1, batch), k, n)
		return problem{
			name: fmt.Sprint(a.shape, b.shape), inputs: []array{a, b},
			want: []array{productNT(brain(a), brain(b).permuted(0, 2, 1))},
			call: func(x matrices) matrices { return mixed(func() matrices { return matrices{x[0].MatMul(x[1])} }) },
		}
	})
}

func TestMixedGroupedProducts(t *testing.T) {
	sweep(t, 10, 1, func(r *rand.Rand, _ oa.DType) problem {
		n, k := extent(r, 140), extent(r, 140)
		bounds := []float64{0}
		for expert := range 1 + r.IntN(6) {
			bounds = append(bounds, bounds[expert]+float64(pick(r, 0, 1, extent(r, 40), extent(r, 200))))
		}
		experts := len(bounds) - 1
		rows, offsets := int(bounds[experts])+3, list(oa.U32, bounds...)
		x, w, g := noise(r, oa.F32, 1, rows, k), factor(r, oa.F32, k, experts, n, k), factor(r, oa.F32, rows, rows, n)
		dw := array{oa.F32, w.shape, nil}
		for expert := range experts {
			part := func(a array) array {
				return narrow(brain(a), 0, int(bounds[expert]), int(bounds[expert+1])).permuted(1, 0)
			}
			dw.data = append(dw.data, productNT(part(g), part(x)).data...)
		}
		return problem{
			name: fmt.Sprintf("%vx%dx%d", bounds, n, k), inputs: []array{x, w, offsets, g},
			want: []array{groupedProductNT(brain(x), brain(w), offsets), groupedProductNT(brain(g), brain(w).permuted(0, 2, 1), offsets), dw},
			call: func(x matrices) matrices {
				return pullBack(x, 2, x[3], func(x matrices) *oa.Matrix {
					return mixed(func() *oa.Matrix { return x[0].GroupedMatMulNT(x[1], x[2]) })
				})
			},
		}
	})
}

// A plan reads the routed rows in place, and both halves of the gate in one product.
func TestMixedExpertsInAPlan(t *testing.T) {
	e, r := shared(t, "cpu", 2), seeded(1)
	const tokens, experts, width, hidden = 50, 3, 70, 45
	x, w := noise(r, oa.F32, 1, tokens, width), factor(r, oa.F32, width, experts, 2*hidden, width)
	chosen := tabulate(oa.I32, []int{tokens, 2}, func([]int) float64 { return float64(r.IntN(experts + 1)) })
	plan := capture(func(in matrices) *oa.Matrix {
		routes := must(oa.MoEExpertPlan(in[2], experts))
		return in[0].MoEGather(routes).GroupedMatMulNT(in[1], routes.Offsets).SwiGLU()
	})
	defer plan.Close()
	want := must(fetch(run(plan, brain(x).on(e), brain(w).on(e), chosen.on(e))))
	expect(t, "the gated rows", mixed(func() *oa.Matrix { return run(plan, x.on(e), w.on(e), chosen.on(e)) }), want)
}

func TestMixedGradientThroughQuantizedWeights(t *testing.T) {
	eachFormat(t, []oa.Format{oa.FormatBF16, oa.FormatQ4K}, func(t *testing.T, e *oa.Engine, format oa.Format, unit int) {
		r := seeded(3)
		for _, s := range [][3]int{{20, 37, 3}, {30, 801, 2}}[:rounds(e, 2, 1)] {
			w, weights := randomQuantized(r, e, format, s[1], s[2]*unit)
			upstream := brain(noise(r, oa.F32, 1/math.Sqrt(float64(s[1])), s[0], s[1]))
			x := roundRows(r, s[0], s[2]*unit).leafOn(e)
			check(t, dot(mixed(func() *oa.Matrix { return x.Linear(w, nil) }), upstream.on(e)).Backward())
			// Whether the decoded weights are rounded depends on the device.
			expectWithin(t, "the input's gradient", x.GradMatrix(), productNT(upstream, weights.permuted(1, 0)), tolerances[oa.BF16])
		}
	})
}

func TestMixedPrecisionIsScoped(t *testing.T) {
	each(t, func(t *testing.T, e *oa.Engine) {
		r := seeded(2)
		a, b := noise(r, oa.F32, 1, 9, 40), factor(r, oa.F32, 40, 11, 40)
		x, w := a.on(e), b.on(e)
		exact, rounded := productNT(a, b), productNT(brain(a), brain(b))
		plan := capture(func(in matrices) *oa.Matrix { return in[0].MatMulNT(in[1]) })
		defer plan.Close()
		expect(t, "a plan before", run(plan, x, w), exact)
		check(t, oa.MixedPrecision(oa.BF16, func() error {
			expect(t, "a plan inside", run(plan, x, w), rounded)
			general := plax.DotGeneral(tenzr.FromMatrix(x), tenzr.FromMatrix(w), []int{1}, []int{1}, nil, nil)
			expect(t, "DotGeneral", general.Matrix(), rounded)
			expect(t, "an epilogue", x.MatMulNTEpilogue(w, oa.NoopEpilogue()), rounded)
			other := make(chan *oa.Matrix)
			go func() { other <- x.MatMulNT(w) }()
			expect(t, "another goroutine", <-other, exact)
			if isCPU(e) {
				expect(t, "F64", x.Cast(oa.F64).MatMulNT(w.Cast(oa.F64)), exact.typed(oa.F64))
			}
			return oa.MixedPrecision(oa.F32, func() error {
				expect(t, "a part taken out", x.MatMulNT(w), exact)
				return nil
			})
		}))
		expect(t, "a plan after", run(plan, x, w), exact)
	})
	expectError(t, oa.MixedPrecision(oa.F16, func() error { return nil }), oa.ErrDType)
	expectError(t, oa.MixedPrecision(oa.BF16, nil), oa.ErrArgument)
}

// Padding must not turn an infinity into NaN in other results, nor rounding hide a NaN.
func TestMixedPrecisionKeepsSpecialValues(t *testing.T) {
	each(t, func(t *testing.T, e *oa.Engine) {
		r := seeded(4)
		a, b := noise(r, oa.F32, 1, 13, 35), factor(r, oa.F32, 35, 19, 35)
		a.data[34], a.data[5*35], b.data[19*35-1] = inf, nan, -inf
		want := productNT(brain(a), brain(b))
		flipped := func(a array) *oa.Matrix { return a.permuted(1, 0).on(e).Permute(1, 0) }
		expect(t, "by rows", mixed(func() *oa.Matrix { return a.on(e).MatMulNT(b.on(e)) }), want)
		if isCPU(e) {
			expect(t, "by columns", mixed(func() *oa.Matrix { return flipped(a).MatMulNT(flipped(b)) }), want)
		}
	})
}
