package tensor

import (
	"sync"
	"sync/atomic"

	"github.com/petermattis/goid"
)

// state is what Scope, NoGrad, Grad and Capture set for one goroutine. Only that goroutine touches it.
type state struct {
	scope           *scope
	trace           *trace
	replica         Replica
	listener        func(any)
	recorder        *recorder
	nans            *nanSearch
	composite       *composite // known only to that search
	backward        bool       // inside a gradient function
	site            *site      // of the step of a tape that is being replayed
	noGrad          bool
	evaluating      bool // inside NoGrad, even where a Grad records again
	differentiating bool
	rounding        bool // matrix products round their factors to BF16
	calling         bool // a plan calls its function, so others are inlined as in its trace
}

// observes reports whether ops must go through Invoke.
func (s *state) observes() bool { return s.recorder != nil || s.nans != nil }

// openState keeps the goroutine's id apart from its state, because other goroutines read the id.
type openState struct {
	state
	goroutine int64
}

var (
	idleState  openState
	openStates atomic.Int64
	states     [64]struct {
		sync.Mutex
		byGoroutine map[int64]*openState
		latest      atomic.Pointer[openState] // spares most lookups the lock
		_           [40]byte                  // a cache line for each
	}
)

// current returns the calling goroutine's state, which callers must not change.
func current() *state { return &innermost().state }

func innermost() *openState {
	if openStates.Load() == 0 {
		return &idleState
	}
	id := goid.Get()
	shard := &states[id%int64(len(states))]
	if s := shard.latest.Load(); s != nil && s.goroutine == id {
		return s
	}
	shard.Lock()
	s := shard.byGoroutine[id]
	shard.Unlock()
	if s == nil {
		return &idleState
	}
	return s
}

// within runs f with a copy of the goroutine's state, which f may change. The old one comes back however f ends.
func within(f func(*state)) {
	outer, id := innermost(), goid.Get()
	inner := &openState{outer.state, id}
	shard := &states[id%int64(len(states))]
	shard.Lock()
	if shard.byGoroutine == nil {
		shard.byGoroutine = map[int64]*openState{}
	}
	shard.byGoroutine[id] = inner
	shard.latest.Store(inner)
	shard.Unlock()
	openStates.Add(1)

	defer func() {
		openStates.Add(-1)
		shard.Lock()
		defer shard.Unlock()
		if outer == &idleState {
			delete(shard.byGoroutine, id)
			shard.latest.CompareAndSwap(inner, nil)
		} else {
			shard.byGoroutine[id] = outer
			shard.latest.Store(outer)
		}
	}()
	f(&inner.state)
}

// NoGrad runs f without recording gradients. Layers evaluate there, and on the goroutines that f starts.
func NoGrad(f func() error) (err error) {
	within(func(s *state) {
		s.noGrad, s.evaluating = true, true
		evaluation.handDown(func() { err = f() })
	})
	return err
}

// Records reports whether the goroutine records gradients.
func Records() bool { return !current().noGrad }

// WithGrad runs f recording gradients, even inside a GradientFunc.
func WithGrad(f func()) {
	within(func(s *state) {
		s.noGrad = false
		f()
	})
}

// Tracing reports whether the goroutine is inside a traced function.
func Tracing() bool { return current().trace != nil }
