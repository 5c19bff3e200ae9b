package tensor

import (
	"runtime"
	"sync"
	"testing"
)

// There are more goroutines than shards, so each lookup meets the states of others.
func TestConcurrentGoroutinesKeepTheirOwnState(t *testing.T) {
	var all sync.WaitGroup
	for i := range 4 * len(states) {
		all.Go(func() {
			within(func(s *state) {
				for range 20 {
					*s = state{noGrad: i%3 == 0}
					runtime.Gosched()
					if current() != s {
						t.Error("the lookup gave another goroutine's state")
					}
				}
			})
		})
	}
	all.Wait()
}
