package tests

import (
	"math"
	"math/big"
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

// everyPair returns each of the special values beside each.
func everyPair(dtype oa.DType) [2]array {
	edges := specials(dtype).data
	n := len(edges)
	return [2]array{
		tabulate(dtype, []int{n * n}, func(i []int) float64 { return edges[i[0]/n] }),
		tabulate(dtype, []int{n * n}, func(i []int) float64 { return edges[i[0]%n] }),
	}
}

func TestRemainderAndAtan2OnTheCPU(t *testing.T) {
	e, r := shared(t, "cpu", 1), seeded(2)
	for dtype, form := range map[oa.DType]struct{ bits, exponents int }{oa.F32: {24, 127}, oa.F64: {53, 500}} {
		divisors := spread(r, dtype, 20, 50_000)
		// The quotients of these round to whole numbers, from either side.
		multiples := divisors.apply(func(v float64) float64 { return v * float64(r.IntN(1<<r.IntN(form.bits+1))) }).as(dtype)
		for _, pair := range [][2]array{
			{spread(r, dtype, 20, 50_000), divisors}, {multiples, divisors},
			{spread(r, dtype, form.exponents, 20_000), spread(r, dtype, form.exponents, 20_000)}, everyPair(dtype),
		} {
			a, b := tenzr.FromMatrix(pair[0].on(e)), tenzr.FromMatrix(pair[1].on(e))
			expectRelative(t, "Remainder", plax.Remainder(a, b).Matrix(), zip(pair[0], pair[1], math.Mod), 0, 0)
			// Go's loses the sign where the quotient underflows.
			angles := zip(pair[0], pair[1], func(y, x float64) float64 { return math.Copysign(math.Atan2(y, x), y) })
			expectRelative(t, "Atan2", plax.Atan2(a, b).Matrix(), angles, math.Ldexp(4, -form.bits),
				math.Ldexp(1, map[oa.DType]int{oa.F32: -149, oa.F64: -1074}[dtype]))
		}
	}
}

// exactPower rounds once. The exponent is a multiple of 1/8.
func exactPower(base, exponent float64) float64 {
	const bits = 160
	root, power := new(big.Float).SetPrec(bits).SetFloat64(base), new(big.Float).SetPrec(bits).SetInt64(1)
	root.Sqrt(root.Sqrt(root.Sqrt(root)))
	for eighths := int(8 * math.Abs(exponent)); eighths > 0; eighths >>= 1 {
		if eighths&1 != 0 {
			power.Mul(power, root)
		}
		root.Mul(root, root)
	}
	if exponent < 0 {
		power.Quo(big.NewFloat(1), power)
	}
	rounded, _ := power.Float64()
	return rounded
}

func TestPowersOfF64(t *testing.T) {
	e, r := shared(t, "cpu", 1), seeded(5)
	expect := func(bases, exponents array, oracle func(x, y float64) float64, relative float64) {
		t.Helper()
		powers := plax.Pow(tenzr.FromMatrix(bases.on(e)), tenzr.FromMatrix(exponents.on(e)))
		expectRelative(t, "Pow", powers.Matrix(), zip(bases, exponents, oracle), relative, 0)
	}
	draw := func(f func() float64) array { return tabulate(oa.F64, []int{5003}, func([]int) float64 { return f() }) }
	eighths := draw(func() float64 { return float64(r.IntN(480)-240) / 8 })
	expect(spread(r, oa.F64, 30, 5003).apply(math.Abs), eighths, exactPower, 0x1p-52)
	expect(draw(func() float64 { return 1 + r.NormFloat64()/100 }), eighths.apply(func(y float64) float64 { return 999 * y }), exactPower, 0x1p-52)
	// A power that a double can hold is exact.
	expect(draw(func() float64 { return float64(r.IntN(119) - 59) }), draw(func() float64 { return float64(r.IntN(10)) }), math.Pow, 0)
	edges := everyPair(oa.F64)
	expect(edges[0], edges[1], math.Pow, 1e-12)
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
		"Erf": {m.Erf, math.Erf, 1000, 0x1p-1074},
	} {
		for _, x := range []array{spread(seeded(3), oa.F64, 12, 20_003), spread(seeded(4), oa.F64, f.exponents, 1001), specials(oa.F64)} {
			expectRelative(t, name, f.call(x.on(e)), x.apply(f.oracle), 2e-15, f.floor)
		}
	}
}
