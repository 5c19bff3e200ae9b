package tests

import (
	"math"
	"math/rand/v2"
	"testing"

	"github.com/scoria-ml/scoria/oa"
	"github.com/scoria-ml/scoria/tenzr"
	"github.com/scoria-ml/scoria/tenzr/plax"
)

// spread returns values of both signs, with exponents up to that far from zero.
func spread(r *rand.Rand, dtype oa.DType, exponents, n int) array {
	return tabulate(dtype, []int{n}, func([]int) float64 {
		return math.Ldexp(pick(r, 1.0, -1)*(1+r.Float64()), r.IntN(2*exponents)-exponents)
	}).as(dtype)
}

func specials(dtype oa.DType) array {
	return list(dtype, 0, math.Copysign(0, -1), 1, -1, 3, 1e-40, -1e-310, 699.9, 709, -745, 3e38, -1e300, inf, -inf, nan)
}

// expectRelative also wants the right sign of zero. `floor` is added to the allowed error.
func expectRelative(t *testing.T, what string, m *oa.Matrix, want array, relative, floor float64) {
	t.Helper()
	for i, got := range must(fetch(m)).data {
		w := want.data[i]
		near := math.Abs(got-w) <= relative*math.Abs(w)+floor && !math.IsInf(w, 0)
		if math.IsNaN(got) != math.IsNaN(w) || (!math.IsNaN(w) && ((!near && got != w) || math.Signbit(got) != math.Signbit(w))) {
			t.Errorf("%s: element %d is %v, want %v", what, i, got, w)
			return
		}
	}
}

// The CPU takes these from a square root, which AVX-512 estimates and then refines.
func TestHalfPowersOnTheCPU(t *testing.T) {
	e := shared(t, "cpu", 1)
	roots := tabulate(oa.F32, []int{257}, func(i []int) float64 { return float64(i[0]) })
	squares := zip(roots, roots, mul)
	expectWithin(t, "squares", squares.on(e).Pow(1.5), zip(squares, roots, mul), 0)
	for _, exponent := range []float64{1.5, 2.5} {
		for _, bases := range []array{spread(seeded(1), oa.F32, 49, 50_000), specials(oa.F32)} {
			want := bases.apply(func(v float64) float64 { return math.Pow(v, exponent) }).as(oa.F32)
			// A root, two products and the oracle round once each.
			expectRelative(t, "a power", bases.on(e).Pow(exponent), want, 4.25*0x1p-24, 0)
		}
	}
}

func TestRemainderAndAtan2OnTheCPU(t *testing.T) {
	e, r, edges := shared(t, "cpu", 1), seeded(2), specials(oa.F32)
	n := len(edges.data)
	divisors := spread(r, oa.F32, 20, 50_000)
	// The quotients of these round to whole numbers, from either side.
	multiples := divisors.apply(func(v float64) float64 { return v * float64(r.IntN(1<<r.IntN(25))) }).as(oa.F32)
	for _, pair := range [][2]array{
		{spread(r, oa.F32, 20, 50_000), divisors}, {multiples, divisors},
		{spread(r, oa.F32, 127, 50_000), spread(r, oa.F32, 127, 50_000)},
		{tabulate(oa.F32, []int{n * n}, func(i []int) float64 { return edges.data[i[0]/n] }),
			tabulate(oa.F32, []int{n * n}, func(i []int) float64 { return edges.data[i[0]%n] })},
	} {
		a, b := tenzr.FromMatrix(pair[0].on(e)), tenzr.FromMatrix(pair[1].on(e))
		expectRelative(t, "Remainder", plax.Remainder(a, b).Matrix(), zip(pair[0], pair[1], math.Mod), 0, 0)
		expectRelative(t, "Atan2", plax.Atan2(a, b).Matrix(), zip(pair[0], pair[1], math.Atan2), 4*0x1p-24, 0x1p-149)
	}
}

func TestFunctionsOfF64(t *testing.T) {
	e := shared(t, "cpu", 1)
	type m = *oa.Matrix
	for name, f := range map[string]struct {
		call      func(m) m
		oracle    func(float64) float64
		exponents int     // Go's own sines lose bits from 2^29 on
		floor     float64 // subnormal results have fewer bits, and a sigmoid's are lost when exp(-x) overflows
	}{
		"Exp": {m.Exp, math.Exp, 1000, 0x1p-1074}, "Log": {m.Log, math.Log, 1000, 0}, "Tanh": {m.Tanh, math.Tanh, 1000, 0},
		"Sigmoid": {m.Sigmoid, sigmoid, 1000, 0x1p-1022}, "Sin": {m.Sin, math.Sin, 28, 0}, "Cos": {m.Cos, math.Cos, 28, 0},
	} {
		for _, x := range []array{spread(seeded(3), oa.F64, 12, 20_003), spread(seeded(4), oa.F64, f.exponents, 1001), specials(oa.F64)} {
			expectRelative(t, name, f.call(x.on(e)), x.apply(f.oracle), 2e-15, f.floor)
		}
	}
}
