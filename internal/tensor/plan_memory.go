package tensor

import (
	"sync/atomic"

	"github.com/scoria-ml/scoria/cgo"
	"github.com/scoria-ml/scoria/internal/abi"
)

// ShareMemory makes a new plan keep working memory for the largest of its traces alone, and not for each. A run of
// another trace than the last then prepares its kernels again, which only a long run repays. The kernels of such
// a run take megabytes, so it also keeps fewer traces.
func (p *Plan) ShareMemory() { p.latest, p.cache.size = new(atomic.Uint64), cacheSize/2 }

func (p *Plan) passMemoryTo(next *program) {
	if p.latest == nil {
		return
	}
	if last := abi.Handle(p.latest.Swap(uint64(next.handle))); last != 0 && last != next.handle {
		// If that program has been evicted or memory is short, the run finds its own, or reports why not.
		var record abi.Call
		bookkeeping.enter(nil)
		cgo.PlanTakeArena(&record, next.handle, last)
		bookkeeping.leave()
	}
}
