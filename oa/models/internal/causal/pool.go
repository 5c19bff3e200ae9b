package causal

import (
	"container/list"
	"crypto/sha256"
)

// pageTokens is the kernel's.
const pageTokens = 32

const noPage = -1

func pagesFor(tokens int) int { return (tokens + pageTokens - 1) / pageTokens }

// key names a full page by all the tokens up to its end. Texts come from strangers, so a collision must be out of reach.
type key [sha256.Size]byte

type page struct {
	users int
	key   key           // zero unless the page is in the index
	idle  *list.Element // its place in the pool's list, while it is in the index and unused
}

// pool keeps the books of the layers that have one window. A page's number is the same in all of those.
type pool struct {
	window    int
	pageBytes int64
	most      int // pages that the budget allows
	keeps     int // up to so many pages, it grows rather than forget one

	pages []page
	free  []int32
	idle  list.List // of page numbers, the longest unused first
	index map[key]int32
}

// firstSeen returns the place in a text of the first page that the token at that position looks at.
func (p *pool) firstSeen(position int) int {
	if p.window == 0 {
		return 0
	}
	return max(position+1-p.window, 0) / pageTokens
}

func (p *pool) available() int { return len(p.free) + p.idle.Len() }

func (p *pool) extend(pages int) {
	for number := pages - 1; number >= len(p.pages); number-- {
		p.free = append(p.free, int32(number))
	}
	p.pages = append(p.pages, make([]page, pages-len(p.pages))...)
}

// take returns a page to write. One must be available.
func (p *pool) take() int32 {
	if len(p.free) == 0 {
		p.unlist(p.idle.Front().Value.(int32))
	}
	number := p.free[len(p.free)-1]
	p.free, p.pages[number].users = p.free[:len(p.free)-1], 1
	return number
}

// share returns a page of the index, which nobody writes again.
func (p *pool) share(k key) int32 {
	number := p.index[k]
	found := &p.pages[number]
	if found.users++; found.idle != nil {
		p.idle.Remove(found.idle)
		found.idle = nil
	}
	return number
}

func (p *pool) release(number int32) {
	released := &p.pages[number]
	switch released.users--; {
	case released.users > 0:
	case released.key == key{}:
		p.free = append(p.free, number)
	default:
		released.idle = p.idle.PushBack(number)
	}
}

// publish offers a full page to other texts.
func (p *pool) publish(number int32, k key) {
	if _, known := p.index[k]; !known {
		p.index[k], p.pages[number].key = number, k
	}
}

func (p *pool) unlist(number int32) {
	listed := &p.pages[number]
	delete(p.index, listed.key)
	if listed.key = (key{}); listed.idle != nil {
		p.idle.Remove(listed.idle)
		listed.idle, p.free = nil, append(p.free, number)
	}
}

func (p *pool) forget() {
	for _, number := range p.index {
		p.unlist(number)
	}
}
