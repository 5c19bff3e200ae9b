package causal

import (
	"cmp"
	"errors"
	"math"
	"slices"
	"sort"

	"github.com/scoria-ml/scoria/oa"
)

// ErrFull says that the budget has no room for more pages until some are released.
var ErrFull = errors.New("the KV cache is full")

const (
	usualBudget = 2 << 30
	// Without a stated budget, the cache grows past this many tokens only for texts in progress.
	usualKeptTokens = 2048
	// Plans are traced again when the cache grows, so a small one doubles. From this size on, memory matters more.
	largeBytes = 32 << 20
	leastPages = 8
)

// store is one layer's pages: keys [page, head, width, token] and values [page, head, token, width].
type store struct {
	keys, values *oa.Matrix
	pool         int
}

func (s store) close() { _, _ = s.keys.Close(), s.values.Close() }

// layOut starts an empty cache. It divides the budget now, so that one pool's growth never starves another.
func (n *Network) layOut() {
	n.pools, n.stores = nil, make([]store, len(n.layers))
	limit, size := math.MaxInt32/pageTokens, int64(4)
	if n.DType != oa.F32 {
		size = 2
	}
	for i, l := range n.layers {
		at := slices.IndexFunc(n.pools, func(p *pool) bool { return p.window == l.window })
		if at < 0 {
			at, n.pools = len(n.pools), append(n.pools, &pool{window: l.window, index: map[key]int32{}})
		}
		n.stores[i].pool = at
		n.pools[at].pageBytes += int64(l.heads*(l.width+l.valueWidth)*pageTokens) * size
		limit = min(limit, math.MaxInt32/pageTokens/max(l.heads*max(l.width, l.valueWidth), 1))
	}
	share := func(p *pool, pages int) int {
		if p.window == 0 {
			return pages
		}
		return min(pages, n.Texts*(pagesFor(p.window+n.Piece)+2))
	}
	bytes := func(pages int) (total int64) {
		for _, p := range n.pools {
			total += int64(share(p, pages)) * p.pageBytes
		}
		return total
	}
	budget := cmp.Or(n.Bytes, max(usualBudget, bytes(pagesFor(n.Context))))
	if n.Bytes == 0 {
		limit = min(limit, n.Texts*pagesFor(n.Context)+pagesFor(usualKeptTokens))
	}
	pages := sort.Search(limit, func(pages int) bool { return bytes(pages+1) > budget })
	n.longest = min(n.Context, pages*pageTokens)
	for _, p := range n.pools {
		if p.most, p.keeps = share(p, pages), share(p, pages); n.Bytes == 0 {
			p.keeps = min(p.most, pagesFor(usualKeptTokens))
		}
	}
}

// provide makes so many pages of a pool available.
func (n *Network) provide(at, count int) error {
	p := n.pools[at]
	if len(p.free) >= count || p.available() >= count && len(p.pages) >= p.keeps {
		return nil
	}
	needed := len(p.pages) + count - p.available()
	if needed > p.most {
		return ErrFull
	}
	pages := len(p.pages) * 2
	if int64(len(p.pages))*p.pageBytes >= largeBytes {
		pages = len(p.pages) + (len(p.pages)+3)/4
	}
	// With two pages to spare, an answer seldom begins with a copy.
	pages = min(max(pages, needed+2, leastPages), p.most)
	if needed <= len(p.pages) {
		pages = min(pages, p.keeps)
	}
	err := n.grow(at, pages)
	if errors.Is(err, oa.ErrOutOfMemory) && needed <= len(p.pages) {
		p.keeps, err = len(p.pages), nil
	}
	return err
}

// grow copies one layer at a time, so that it needs little more than the new size.
func (n *Network) grow(at, pages int) error {
	n.DropPlans() // they hold the old stores
	outgrown := 0
	enlarge := func(old **oa.Matrix, shape ...int) error {
		if (*old).Size(0) >= pages {
			return nil
		}
		larger, err := oa.FullOf(n.engine, n.DType, shape, 0)
		if err != nil {
			return err
		}
		if *old != nil {
			used := larger.Narrow(0, 0, (*old).Size(0))
			if err := cmp.Or(used.CopyFrom(*old), used.Close()); err != nil {
				return errors.Join(err, larger.Close())
			}
			outgrown += (*old).ByteSize()
		}
		_, *old = (*old).Close(), larger.Keep()
		// The engine would keep outgrown stores for a reuse that never comes.
		if outgrown < largeBytes/4 {
			return nil
		}
		outgrown = 0
		return n.engine.ReleaseCache()
	}
	for i, l := range n.layers {
		if s := &n.stores[i]; s.pool == at {
			if err := cmp.Or(enlarge(&s.keys, pages, l.heads, l.width, pageTokens), enlarge(&s.values, pages, l.heads, pageTokens, l.valueWidth)); err != nil {
				return err
			}
		}
	}
	n.pools[at].extend(pages)
	return nil
}

// Usage is the cache's bytes.
type Usage struct{ Used, Idle, Budget int64 }

// Usage tells what texts in progress hold, and what is kept only for later ones.
func (n *Network) Usage() (u Usage) {
	for _, p := range n.pools {
		u.Used += int64(len(p.pages)-p.available()) * p.pageBytes
		u.Idle += int64(p.idle.Len()) * p.pageBytes
		u.Budget += int64(p.most) * p.pageBytes
	}
	return u
}
