package causal

import (
	"slices"
	"sync"

	"github.com/scoria-ml/scoria/oa"
)

// Each trace of a chunk holds an arena of many megabytes, so only the latest few sizes of cache keep theirs.
const idleChunkPlans = 2

// plans are a network's traces for one list of layers. Each takes what read does, and then the stores. Positions are
// data, and mask the unused slots, so one trace serves every piece of every sequence with a cache of that size.
type plans struct {
	layers  []layer
	capture func() *oa.Plan
	step    *oa.Plan

	mutex  sync.Mutex
	idle   []chunkPlan // the latest is last
	closed bool
}

type chunkPlan struct {
	*oa.Plan
	room int // the largest store's capacity
}

// plansFor returns the same plans until the layers change. The old ones are left to the sequences that have them.
func (n *Network) plansFor(layers []layer) *plans {
	n.mutex.Lock()
	defer n.mutex.Unlock()
	if n.plans == nil || !slices.Equal(layers, n.plans.layers) {
		capture := func() *oa.Plan {
			return oa.Capture(func(in ...*oa.Matrix) ([]*oa.Matrix, error) {
				n.guard()
				return n.read(in[0], in[1], &cache{context: n.Context, layers: layers, stores: in[2:]})
			})
		}
		n.plans = &plans{layers: layers, capture: capture, step: capture()}
	}
	return n.plans
}

// borrow returns a plan for whole chunks that go into those stores.
func (p *plans) borrow(stores []*oa.Matrix) chunkPlan {
	room := 0
	for _, store := range stores {
		room = max(room, store.Size(1))
	}
	p.mutex.Lock()
	defer p.mutex.Unlock()
	i := slices.IndexFunc(p.idle, func(c chunkPlan) bool { return c.room == room })
	if i < 0 {
		return chunkPlan{p.capture(), room}
	}
	found := p.idle[i]
	p.idle = slices.Delete(p.idle, i, i+1)
	return found
}

func (p *plans) giveBack(c chunkPlan) {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	if p.idle = append(p.idle, c); p.closed || len(p.idle) > idleChunkPlans {
		_ = p.idle[0].Close()
		p.idle = slices.Delete(p.idle, 0, 1)
	}
}

func (p *plans) close() {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	for _, c := range p.idle {
		_ = c.Close()
	}
	p.idle, p.closed, _ = nil, true, p.step.Close()
}
