package tensor

import (
	"runtime"
	"runtime/metrics"
	"sync"
	"sync/atomic"
	"time"
)

// collector prompts Go's collector as native memory grows, since Go does not see that memory.
type collector struct {
	base atomic.Int64 // the fewest live bytes seen since the last collection

	mutex     sync.Mutex
	notBefore time.Time
}

const (
	// Growth below this never prompts a collection.
	collectorSlack = 64 << 20
	// The time between collections, as a multiple of what the last one took.
	collectorRest = 10
	// Past this many times the usual growth, memory matters more than time.
	collectorUrgency = 32
)

// observe is told the engine's live bytes whenever a tensor is left to the collector.
func (c *collector) observe(e *Engine, live int64) {
	base := c.base.Load()
	if live < base {
		c.base.Store(live)
	}
	allowed := max(base/2, collectorSlack)
	if live-base < allowed || !c.mutex.TryLock() {
		return
	}
	defer c.mutex.Unlock()
	start := time.Now()
	if start.Before(c.notBefore) && live-base < max(2*allowed, collectorUrgency*collectorSlack) {
		return
	}
	collect()
	c.base.Store(e.Stats().LiveBytes)
	c.notBefore = time.Now().Add(collectorRest * time.Since(start))
}

// collect runs the collector, and waits for the cleanups that it queued.
func collect() {
	runtime.GC()
	samples := []metrics.Sample{{Name: "/gc/cleanups/queued:cleanups"}, {Name: "/gc/cleanups/executed:cleanups"}}
	metrics.Read(samples)
	queued := samples[0].Value.Uint64()
	// The host program's own cleanups may be slow, so the wait is bounded.
	for deadline := time.Now().Add(time.Second); samples[1].Value.Uint64() < queued && time.Now().Before(deadline); {
		time.Sleep(20 * time.Microsecond)
		metrics.Read(samples)
	}
}
