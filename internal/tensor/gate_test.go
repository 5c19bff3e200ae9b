package tensor

import (
	"runtime"
	"sync"
	"sync/atomic"
	"testing"
)

func TestConcurrentWaitersLeaveTheGateAsItWas(t *testing.T) {
	g := newGate(0)
	width := g.room.Load()
	ended := make(chan struct{})
	close(ended)
	var inside, refused atomic.Int32
	var all sync.WaitGroup
	for worker := range 20 * width {
		var done chan struct{}
		if worker%2 == 0 {
			done = ended
		}
		all.Go(func() {
			for range 100 {
				if !g.enter(done) {
					refused.Add(1)
					continue
				}
				if n := inside.Add(1); n > width {
					t.Errorf("%d are inside a gate for %d", n, width)
				}
				runtime.Gosched()
				inside.Add(-1)
				g.leave()
			}
		})
	}
	all.Wait()
	if g.room.Load() != width || len(g.turns) != 0 || refused.Load() == 0 {
		t.Errorf("room for %d of %d, %d turns left over, %d refusals", g.room.Load(), width, len(g.turns), refused.Load())
	}
}
