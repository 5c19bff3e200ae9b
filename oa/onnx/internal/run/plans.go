package run

import (
	"context"
	"sync"

	"github.com/scoria-ml/scoria/oa"
)

// A model keeps at most this many plans, with arenas of at most this many bytes besides the newest's.
const (
	maxPlans     = 256
	maxPlanBytes = 512 << 20
)

type planKey struct {
	graph     *Subgraph
	first     int
	signature string
}

// cachedSegment stays whole while it is lent, even if it is evicted meanwhile.
type cachedSegment struct {
	*segment
	key     planKey
	bytes   int64
	lastUse uint64
	loans   int
}

// planCache evicts the least recently used segment.
type planCache struct {
	mutex   sync.Mutex
	entries map[planKey]*cachedSegment
	bytes   int64
	clock   uint64
}

func (c *planCache) lend(key planKey, create func() *segment) *cachedSegment {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	entry := c.entries[key]
	if entry == nil {
		if c.entries == nil {
			c.entries = map[planKey]*cachedSegment{}
		}
		entry = &cachedSegment{segment: create(), key: key}
		c.entries[key] = entry
	}
	c.clock++
	entry.lastUse = c.clock
	entry.loans++
	return entry
}

func (c *planCache) giveBack(entry *cachedSegment) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	if entry.loans--; c.entries[entry.key] != entry {
		c.evict(entry)
	}
}

// prepare traces the segment unless that has been done, and makes room for it.
func (entry *cachedSegment) prepare(ctx context.Context, c *planCache, inputs []*oa.Matrix) error {
	entry.mutex.Lock()
	defer entry.mutex.Unlock()
	if entry.traced {
		return nil
	}
	cost, err := entry.plan.Describe(inputs...)
	entry.traced = err == nil
	c.mutex.Lock()
	defer c.mutex.Unlock()
	if err != nil || c.entries[entry.key] != entry {
		c.evict(entry)
		return err
	}
	for len(c.entries) > 1 && (len(c.entries) > maxPlans || c.bytes > maxPlanBytes) {
		var oldest *cachedSegment
		for _, other := range c.entries {
			if other != entry && (oldest == nil || other.lastUse < oldest.lastUse) {
				oldest = other
			}
		}
		c.evict(oldest)
	}
	entry.bytes = cost.ArenaBytes
	c.bytes += entry.bytes
	return ctx.Err()
}

func (c *planCache) evict(entry *cachedSegment) {
	if c.entries[entry.key] == entry {
		c.bytes -= entry.bytes
		delete(c.entries, entry.key)
	}
	if entry.loans == 0 {
		_ = entry.plan.Close() // it cannot fail
	}
}

func (c *planCache) close() {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	for _, entry := range c.entries {
		c.evict(entry)
	}
}
