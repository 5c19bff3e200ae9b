package tests

import (
	"testing"

	"github.com/scoria-ml/scoria/internal/enginetest"
	"github.com/scoria-ml/scoria/internal/tensor"
	"github.com/scoria-ml/scoria/oa"
)

func TestTracesThatShareMemoryHoldOneArena(t *testing.T) {
	enginetest.Each(t, func(t *testing.T, e *oa.Engine) {
		plan := capture(func(in matrices) *oa.Matrix { return in[0].MatMulNT(in[0]).MatMul(in[0]) })
		(*tensor.Plan)(plan).ShareMemory()
		defer plan.Close()
		r, largest := seeded(1), int64(0)
		for _, rows := range []int{100, 160, 100, 130, 160, 100} {
			scoped(func() {
				x := noise(r, oa.F32, 0.2, rows, 4)
				expect(t, "the result", run(plan, x.on(e)), productNT(productNT(x, x), x.permuted(1, 0)))
				largest = max(largest, must(plan.Describe(x.on(e))).ArenaBytes)
			})
			if live := e.Stats().LiveBytes; live > largest*5/4 {
				t.Errorf("after %d rows, %d bytes are live, and the largest arena has %d", rows, live, largest)
			}
		}
	})
}
