package tests

import (
	"bytes"
	"fmt"
	"math"
	"testing"

	"github.com/scoria-ml/scoria/oa"
)

// The CPU has loops of their own for the commonest of these, which must not be taken for the others.
func TestALayersEndHasTheBitsOfItsOps(t *testing.T) {
	e, r := shared(t, "cpu", 3), seeded(1)
	quantized, values := randomQuantized(r, e, oa.FormatQ8_0, 75, 64)
	x, bias, rest := noise(r, oa.F32, 1, 41, 64).on(e), noise(r, oa.F32, 1, 75).on(e), noise(r, oa.F32, 1, 41, 80).on(e).Narrow(1, 2, 77)
	for i, end := range []func(y *oa.Matrix) *oa.Matrix{
		func(y *oa.Matrix) *oa.Matrix { return y.GELU() },
		func(y *oa.Matrix) *oa.Matrix { return y.Add(bias).GELU() },
		func(y *oa.Matrix) *oa.Matrix { return rest.Add(y.Add(bias)) },
		func(y *oa.Matrix) *oa.Matrix { return y.Add(rest).Add(bias).GELU() },
		func(y *oa.Matrix) *oa.Matrix { return y.Add(rest).Add(bias).Add(rest) },
		func(y *oa.Matrix) *oa.Matrix { return y.GELU().Add(rest) },
		func(y *oa.Matrix) *oa.Matrix { return y.Add(rest.Narrow(1, 0, 1)) },
		func(y *oa.Matrix) *oa.Matrix { return y.Add(bias).GELUTanh() },
	} {
		for _, w := range (matrices{quantized, values.on(e)}) {
			plan := capture(func(in matrices) *oa.Matrix { return end(in[0].MatMulNT(w)) })
			same := bytes.Equal(must(run(plan, x).Bytes()), must(end(x.MatMulNT(w)).Bytes()))
			expectEqual(t, fmt.Sprint("end ", i, " of weights that are ", w.Format()), same, true)
			check(t, plan.Close())
		}
	}
}

func TestGELUKeepsItsDigitsEverywhere(t *testing.T) {
	x := tabulate(oa.F32, []int{2, 10001}, func(i []int) float64 {
		if i[0] == 0 {
			return float64(i[1]-5000) / 1000
		}
		return math.Pow(2, float64(i[1]-5000)/50)
	})
	for i, got := range must(x.on(shared(t, "cpu", 1)).GELU().ReadF32()) {
		if want := x.data[i] / 2 * math.Erfc(-x.data[i]/math.Sqrt2); !(math.Abs(float64(got)-want) <= 0x1p-22*math.Abs(x.data[i])) {
			t.Fatalf("GELU(%v) is %v, want %v", x.data[i], got, want)
		}
	}
}
