package tensor

import (
	"runtime"
	"runtime/metrics"
	"sync"
	"sync/atomic"
	"time"
)

const (
	// Growth below this never prompts a collection.
	collectorSlack = 64 << 20
	// What the core holds for a tensor beside its elements: its handle, and perhaps a node of a gradient graph.
	tensorOverhead = 512
	// The time between collections, as a multiple of what the last one took.
	collectorRest = 10
)

// collector prompts Go's collector, which does not see native memory. All engines share one budget of time.
type collector struct {
	now     func() time.Time
	collect func()

	mutex     sync.Mutex
	notBefore time.Time
}

var processCollector = collector{now: time.Now, collect: collect}

// growth is how far one engine's memory has grown since the last collection.
type growth struct {
	limit  int64
	share  float64      // of the room below the limit, which garbage may fill
	base   atomic.Int64 // the fewest live bytes seen
	strays atomic.Int64 // tensors left to the collector
}

// bound takes the engine's memory limit. Without one, the memory is shared with the rest of the machine.
func (g *growth) bound(limit int64) {
	if g.limit, g.share = limit, 3.0/4; limit == 0 {
		g.limit, g.share = hostMemory(), 1.0/3
	}
}

// judge reports whether the growth is worth a collection, and whether memory now matters more than time.
func (g *growth) judge(live int64) (due, urgent bool) {
	base := g.base.Load()
	if live < base {
		base = live
		g.base.Store(base)
	}
	grown := live - base
	urgent = float64(grown) > g.share*float64(max(g.limit-base, g.limit/16))
	return urgent || grown+g.strays.Load()*tensorOverhead >= max(base/2, collectorSlack), urgent
}

// consider collects if the growth is worth it and the budget allows, and returns how long that took.
func (c *collector) consider(g *growth, live func() int64) (took time.Duration, collected bool) {
	if _, urgent := g.judge(live()); urgent {
		c.mutex.Lock() // other goroutines must not go on filling the room meanwhile
	} else if !c.mutex.TryLock() {
		return 0, false
	}
	defer c.mutex.Unlock()
	start := c.now()
	if due, urgent := g.judge(live()); !due || !urgent && start.Before(c.notBefore) {
		return 0, false
	}
	g.strays.Store(0)
	c.collect()
	g.base.Store(live())
	took = c.now().Sub(start)
	c.notBefore = start.Add((1 + collectorRest) * took)
	return took, true
}

// observe is told the engine's live bytes, or more, whenever something may have been left to the collector.
func (e *Engine) observe(live int64) {
	if due, _ := e.growth.judge(live); !due {
		return
	}
	if took, collected := processCollector.consider(&e.growth, e.liveBytes); collected {
		e.logger.Debug("scoria: prompted a collection", "took", took, "live_bytes", e.liveBytes())
	}
}

func (e *Engine) liveBytes() int64 { return e.Stats().LiveBytes }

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
