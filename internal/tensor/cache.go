package tensor

import "sync"

// cacheSize is the most programs that one plan keeps, for each replica that runs it.
const cacheSize = 32

// cached is a program that stays whole while it is lent, even if it is evicted meanwhile.
type cached struct {
	*program
	replica int
	lastUse uint64
	loans   int
	evicted bool
}

// programCache holds a plan's programs, and evicts the least recently used.
type programCache struct {
	mutex   sync.Mutex
	entries map[string]*cached
	clock   uint64
	closed  bool
}

func (c *programCache) lend(key string) *cached {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	entry := c.entries[key]
	if entry != nil {
		c.clock++
		entry.lastUse = c.clock
		entry.loans++
	}
	return entry
}

// add returns the new entry, lent.
func (c *programCache) add(key string, p *program) *cached {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	c.clock++
	_, replica := placeOfCaller()
	entry := &cached{program: p, replica: replica, lastUse: c.clock, loans: 1, evicted: c.closed}
	if c.closed {
		return entry
	}
	count, oldest := 0, c.clock
	for _, other := range c.entries {
		if other.replica == replica {
			count, oldest = count+1, min(oldest, other.lastUse)
		}
	}
	if count == cacheSize {
		c.evict(func(other *cached) bool { return other.lastUse == oldest })
	}
	if c.entries == nil {
		c.entries = map[string]*cached{}
	}
	c.entries[key] = entry
	return entry
}

func (c *programCache) giveBack(entry *cached) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	if entry.loans--; entry.loans == 0 && entry.evicted {
		entry.release()
	}
}

func (c *programCache) evictIdle() {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	c.evict(func(entry *cached) bool { return entry.loans == 0 })
}

func (c *programCache) close() {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	c.closed = true
	c.evict(func(*cached) bool { return true })
}

func (c *programCache) isClosed() bool {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	return c.closed
}

func (c *programCache) evict(unwanted func(*cached) bool) {
	for key, entry := range c.entries {
		if !unwanted(entry) {
			continue
		}
		delete(c.entries, key)
		if entry.evicted = true; entry.loans == 0 {
			entry.release()
		}
	}
}
