package run

import (
	"testing"

	"github.com/scoria-ml/scoria/internal/enginetest"
	"github.com/scoria-ml/scoria/oa"
)

// The plans are traced and never run, so their arenas take no memory.
func TestPlansAreBoundedInCountAndBytes(t *testing.T) {
	e := enginetest.Open(t, "cpu")
	for side, most := range map[int]int{4: maxPlans, 4096: maxPlanBytes/(4*4096*4096) + 1} {
		var cache planCache
		x := enginetest.Must(oa.Ones(e, []int{side, 2}))
		for i := range most + 10 {
			entry := cache.lend(planKey{first: i}, func() *segment {
				return &segment{plan: oa.Capture(func(in ...*oa.Matrix) ([]*oa.Matrix, error) {
					return []*oa.Matrix{in[0].MatMulNT(in[0]).MatMul(in[0])}, nil
				})}
			})
			if err := entry.prepare(t.Context(), &cache, []*oa.Matrix{x}); err != nil {
				t.Fatal(err)
			}
			cache.giveBack(entry)
		}
		if len(cache.entries) != most || cache.entries[planKey{first: 9}] != nil {
			t.Errorf("%d plans are kept, want the newest %d", len(cache.entries), most)
		}
		cache.close()
	}
}
