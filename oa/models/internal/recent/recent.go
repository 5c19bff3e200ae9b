// Package recent keeps the values that were used last, within a number of bytes.
package recent

import (
	"container/list"
	"sync"
)

// Cache is safe for concurrent use.
type Cache[K comparable, V any] struct {
	limit int

	mutex   sync.Mutex
	bytes   int
	entries map[K]*list.Element
	order   list.List // of entry, the newest first
}

type entry[K comparable, V any] struct {
	key   K
	value V
	bytes int
}

// New returns a cache that holds up to limit bytes.
func New[K comparable, V any](limit int) *Cache[K, V] {
	return &Cache[K, V]{limit: limit, entries: map[K]*list.Element{}}
}

// Get returns the value under a key, if it is still there.
func (c *Cache[K, V]) Get(key K) (value V, found bool) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	element, found := c.entries[key]
	if !found {
		return value, false
	}
	c.order.MoveToFront(element)
	return element.Value.(entry[K, V]).value, true
}

// Put stores a value of that size, and drops the oldest until the rest fit.
func (c *Cache[K, V]) Put(key K, value V, bytes int) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	if element, found := c.entries[key]; found {
		c.drop(element)
	}
	if bytes > c.limit {
		return
	}
	c.entries[key] = c.order.PushFront(entry[K, V]{key, value, bytes})
	for c.bytes += bytes; c.bytes > c.limit; {
		c.drop(c.order.Back())
	}
}

func (c *Cache[K, V]) drop(element *list.Element) {
	e := c.order.Remove(element).(entry[K, V])
	delete(c.entries, e.key)
	c.bytes -= e.bytes
}
