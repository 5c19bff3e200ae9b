package tensor

import (
	"cmp"
	"slices"
	"sync"
	"sync/atomic"
)

// cacheSize is the most programs that one plan keeps, for each replica that runs it.
const cacheSize = 32

// cached is a program that stays whole while it is lent, even if it is evicted meanwhile.
type cached struct {
	*program
	replica int
	lastUse uint64
	loans   int
	evicted bool
	// It goes on being used, though a tensor that it closes over has been closed.
	orphaned atomic.Bool
}

// programCache holds a plan's programs, and evicts the least recently used.
type programCache struct {
	mutex sync.Mutex
	// A key has a program for each state of its guards, the newest first. A list is replaced, never changed.
	entries map[string][]*cached
	clock   uint64
	closed  bool
	size    int // zero is cacheSize
}

// lend returns a program that suits, or nil. That is checked outside the lock.
func (c *programCache) lend(key string, suits func(*cached) bool) *cached {
	c.mutex.Lock()
	variants := c.entries[key]
	c.mutex.Unlock()
	for _, entry := range variants {
		if suits(entry) && c.borrow(entry) {
			return entry
		}
	}
	return nil
}

func (c *programCache) borrow(entry *cached) bool {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	if entry.evicted {
		return false
	}
	c.clock++
	entry.lastUse = c.clock
	entry.loans++
	return true
}

// add returns the new entry, lent. One that is not to be kept serves this loan alone.
func (c *programCache) add(key string, p *program, keep bool) *cached {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	c.clock++
	_, replica := placeOfCaller()
	entry := &cached{program: p, replica: replica, lastUse: c.clock, loans: 1, evicted: c.closed || !keep}
	if entry.evicted {
		return entry
	}
	rivals := c.entries[key]
	c.evict(func(other *cached) bool {
		return other.replica == replica && (other.guards.replaced() || other.guards.anyClosed() && slices.Contains(rivals, other))
	})
	count, oldest := 0, c.clock
	for _, variants := range c.entries {
		for _, other := range variants {
			if other.replica == replica {
				count, oldest = count+1, min(oldest, other.lastUse)
			}
		}
	}
	if count == cmp.Or(c.size, cacheSize) {
		c.evict(func(other *cached) bool { return other.lastUse == oldest })
	}
	if c.entries == nil {
		c.entries = map[string][]*cached{}
	}
	c.entries[key] = append([]*cached{entry}, c.entries[key]...)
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
	for key, variants := range c.entries {
		c.entries[key] = slices.DeleteFunc(slices.Clone(variants), func(entry *cached) bool {
			if entry.evicted = unwanted(entry); entry.evicted && entry.loans == 0 {
				entry.release()
			}
			return entry.evicted
		})
		if len(c.entries[key]) == 0 {
			delete(c.entries, key)
		}
	}
}
