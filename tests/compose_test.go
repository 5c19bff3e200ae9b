package tests

import (
	"fmt"
	"math"
	"runtime"
	"testing"

	"github.com/scoria-ml/scoria/internal/enginetest"
	"github.com/scoria-ml/scoria/oa"
)

func TestACompositeFailsUnderItsOwnName(t *testing.T) {
	x := list(oa.F32, 1, 2).on(shared(t, "cpu", 2))
	const message = "oa.Norm: dim must be AllAxes (-1) or an axis of [2], got 3"
	expectEqual(t, "the message", errorOf(oa.Norm(x, 3)).Error(), message)
	_, _, line, _ := runtime.Caller(0)
	carried := x.Norm(3).Var(0, 0).Err()
	expectEqual(t, "the carried message", carried.Error(), fmt.Sprintf("%s (at compose_test.go:%d)", message, line+1))
}

func TestACompositeLeavesOnlyItsResult(t *testing.T) {
	e := enginetest.Open(t, "cpu")
	x := must(oa.Ones(e, []int{100, 100}))
	before := e.Stats().LiveBytes
	check(t, x.Var(0, 1).Close())
	expectEqual(t, "the live bytes", e.Stats().LiveBytes, before)
	runtime.KeepAlive(x)
}

func TestEdgesOfTheFurtherOps(t *testing.T) {
	each(t, func(t *testing.T, e *oa.Engine) {
		zeros := list(oa.F32, 0, 0).leafOn(e)
		check(t, zeros.Norm(0).Backward())
		expect(t, "the slope of Norm at zero", zeros.GradMatrix(), list(oa.F32, 0, 0))
		expect(t, "the Norm of large halves", list(oa.F16, 3000, 4000).on(e).Norm(0), list(oa.F16, 5000))
		expect(t, "a tiny Softplus", list(oa.F32, -20).on(e).Softplus().Scale(math.Exp(20)), list(oa.F32, 1))
		expect(t, "a CumSum past 32 bits", list(oa.I64, math.MaxInt32, 1).on(e).CumSum(0), list(oa.I64, math.MaxInt32, 1<<31))
		expect(t, "Arange", must(oa.Arange(e, oa.I64, 3)), list(oa.I64, 0, 1, 2))
		const long = 10000
		counted := tabulate(oa.F32, []int{long}, func(i []int) float64 { return float64(i[0] + 1) })
		expect(t, "a long CumSum", must(oa.Ones(e, []int{long})).CumSum(0), counted)
		expect(t, "a long Arange", must(oa.Arange(e, oa.F32, long)).AddScalar(1), counted)
	})
}
