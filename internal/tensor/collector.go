package tensor

import (
	"runtime"
	"runtime/metrics"
	"sync"
	"sync/atomic"
	"time"

	"github.com/scoria-ml/scoria/cgo"
)

const (
	// Growth below this never prompts a collection.
	collectorSlack = 64 << 20
	// The time between collections, as a multiple of what the last one took.
	collectorRest = 10
	// A rest ends early when the garbage is overdue by the slack, and by this many times the Go memory that a collection
	// must scan. Time alone is no bound: a device takes work faster than it does it, and much garbage is slow to free.
	collectorPatience = 2
)

// collector prompts Go's collector, which does not see native memory. All engines share one budget of time.
type collector struct {
	now     func() time.Time
	collect func() (scanned int64)
	// The bytes that the core holds beside elements, for all engines: handles, gradient graphs, plans and shaders.
	overhead func() int64

	leastOverhead lowWater
	scanned       atomic.Int64

	mutex     sync.Mutex
	notBefore time.Time
}

var (
	coreOverhead     = sync.OnceValue(cgo.BookkeepingBytes)
	processCollector = collector{now: time.Now, collect: collect, overhead: func() int64 { return coreOverhead().Load() }}
)

// lowWater is the fewest bytes seen since the last collection.
type lowWater struct{ atomic.Int64 }

func (w *lowWater) lower(bytes int64) int64 {
	if least := w.Load(); least <= bytes {
		return least
	}
	w.Store(bytes)
	return bytes
}

// growth is how far one engine's memory has grown since the last collection.
type growth struct {
	limit int64
	share float64 // of the room below the limit, which garbage may fill
	least lowWater
	// What scopes may hold, less their slack. It does not fall with the live bytes, or each large step would pass it.
	scopedBound atomic.Int64
}

// bound takes the engine's memory limit. Without one, the memory is shared with the rest of the machine.
func (g *growth) bound(limit int64) {
	if g.limit, g.share = limit, 3.0/4; limit == 0 {
		g.limit, g.share = hostMemory(), 1.0/3
	}
}

// judge reports whether the growth is worth a collection, and whether memory now matters more than time.
func (c *collector) judge(g *growth, live int64) (due, urgent bool) {
	overhead := c.overhead()
	base, baseOverhead := g.least.lower(live), c.leastOverhead.lower(overhead)
	overdue := live - base + overhead - baseOverhead - max((base+baseOverhead)/2, collectorSlack)
	urgent = float64(live-base) > g.share*float64(max(g.limit-base, g.limit/16)) ||
		overdue >= collectorSlack+collectorPatience*c.scanned.Load()
	return urgent || overdue >= 0, urgent
}

// consider collects if the growth is worth it and the budget allows, and returns how long that took.
func (c *collector) consider(g *growth, live func() int64) (took time.Duration, collected bool) {
	if _, urgent := c.judge(g, live()); urgent {
		c.mutex.Lock() // other goroutines must not go on filling the room meanwhile
	} else if !c.mutex.TryLock() {
		return 0, false
	}
	defer c.mutex.Unlock()
	start := c.now()
	if due, urgent := c.judge(g, live()); !due || !urgent && start.Before(c.notBefore) {
		return 0, false
	}
	c.scanned.Store(c.collect())
	g.least.Store(live())
	c.leastOverhead.Store(c.overhead())
	took = c.now().Sub(start)
	c.notBefore = start.Add((1 + collectorRest) * took)
	return took, true
}

// observe is told the engine's live bytes, or more, whenever something may have been left to the collector.
func (e *Engine) observe(live int64) {
	if due, _ := processCollector.judge(&e.growth, live); !due {
		return
	}
	if took, collected := processCollector.consider(&e.growth, e.liveBytes); collected {
		e.logCollection(took)
	}
}

func (e *Engine) logCollection(took time.Duration) {
	e.logger.Debug("scoria: prompted a collection", "took", took, "live_bytes", e.liveBytes())
}

func (e *Engine) liveBytes() int64 { return e.Stats().LiveBytes }

// collect runs the collector, and waits for the cleanups that it queued. It returns the bytes that the next
// collection will have to scan.
func collect() int64 {
	runtime.GC()
	samples := []metrics.Sample{
		{Name: "/gc/cleanups/queued:cleanups"}, {Name: "/gc/cleanups/executed:cleanups"}, {Name: "/gc/scan/total:bytes"},
	}
	metrics.Read(samples)
	queued := samples[0].Value.Uint64()
	// The host program's own cleanups may be slow, so the wait is bounded.
	for deadline := time.Now().Add(time.Second); samples[1].Value.Uint64() < queued && time.Now().Before(deadline); {
		time.Sleep(20 * time.Microsecond)
		metrics.Read(samples)
	}
	return int64(samples[2].Value.Uint64())
}
