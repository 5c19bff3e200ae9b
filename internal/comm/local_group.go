package comm

import (
	"fmt"
	"sync"
	"time"
)

// localWorld is what all groups of one world share.
type localWorld struct {
	limit   time.Duration
	mutex   sync.Mutex // guards the groups too
	cause   error
	aborted chan struct{}
}

func (w *localWorld) abort(cause error) {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	w.abortLocked(cause)
}

func (w *localWorld) abortLocked(cause error) {
	if w.cause == nil {
		w.cause = cause
		close(w.aborted)
	}
}

// offer is a rank's buffers for one call.
type offer struct {
	dst, src []byte
	sizes    []int // of the parts of src
}

type localGroup struct {
	world     *localWorld
	offers    []offer
	arrived   int
	complete  chan struct{} // closed when all have arrived
	subgroups map[string]*localGroup
}

func newLocalGroup(world *localWorld, size int) *localGroup {
	return &localGroup{world: world, offers: make([]offer, size), complete: make(chan struct{}), subgroups: map[string]*localGroup{}}
}

func (g *localGroup) subgroup(members []int) *localGroup {
	key := fmt.Sprint(members)
	g.world.mutex.Lock()
	defer g.world.mutex.Unlock()
	if g.subgroups[key] == nil {
		g.subgroups[key] = newLocalGroup(g.world, len(members))
	}
	return g.subgroups[key]
}

// arrive needs the world's lock.
func (g *localGroup) arrive() <-chan struct{} {
	complete := g.complete
	if g.arrived++; g.arrived == len(g.offers) {
		g.arrived, g.complete = 0, make(chan struct{})
		close(complete)
	}
	return complete
}

// enter waits for all ranks' offers. It succeeds on all ranks or on none, since a rank that left early would free
// memory that the others are reading.
func (g *localGroup) enter(rank, worldRank int, mine offer) error {
	w := g.world
	w.mutex.Lock()
	defer w.mutex.Unlock()
	if w.cause != nil {
		return w.cause
	}
	g.offers[rank] = mine
	complete := g.arrive()
	if g.arrived != 0 {
		w.mutex.Unlock()
		w.wait(complete)
		w.mutex.Lock()
	}
	select {
	case <-complete:
		return nil
	default:
	}
	if w.cause != nil {
		return w.cause
	}
	err := fmt.Errorf("%w, after %v", ErrTimeout, w.limit)
	w.abortLocked(Aborted(worldRank, err.Error()))
	return err
}

func (w *localWorld) wait(complete <-chan struct{}) {
	var late <-chan time.Time
	if w.limit > 0 {
		timer := time.NewTimer(w.limit)
		defer timer.Stop()
		late = timer.C
	}
	select {
	case <-complete:
	case <-w.aborted:
	case <-late:
	}
}

// await waits for the ranks that have entered the same call, all of which are sure to come.
func (g *localGroup) await() {
	g.world.mutex.Lock()
	complete := g.arrive()
	g.world.mutex.Unlock()
	<-complete
}
