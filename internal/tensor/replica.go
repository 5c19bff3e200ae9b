package tensor

import (
	"context"
	"sync"

	"github.com/scoria-ml/scoria/internal/abi"
)

// Replica is one of the goroutines or processes that run the same function, each on an engine of its own.
type Replica interface {
	Engine() *Engine
	// Place is all that a trace may depend on: what tells this grid of replicas from others, and its number there.
	Place() (grid string, number int)
}

// CurrentReplica returns the replica that this goroutine is, or nil.
func CurrentReplica() Replica { return current().replica }

// placeOfCaller is the Place of the current replica. Outside one, the number is -1.
func placeOfCaller() (grid string, number int) {
	if r := CurrentReplica(); r != nil {
		return r.Place()
	}
	return "", -1
}

// Stretch is a piece of a replica's work, which a host step of another goroutine's sets going.
//
// Under a trace, each engine's stretches are recorded into one branch of that trace. So a later one may use an earlier
// one's tensors, as a gradient does, and they are fused and planned together. There a stretch must begin and end with a
// host step, since only those hold a branch back.
type Stretch struct {
	name      string
	f         func() error
	noGrad    bool
	evaluates bool
	inlines   bool
	rounding  bool
	nans      *nanSearch
	branch    *trace
	end       int // of the branch's host steps
}

// NewStretch takes the calling goroutine's modes and trace. In a stretch that is differentiated, plans are inlined.
func NewStretch(name string, e *Engine, differentiated bool, f func() error) *Stretch {
	s := current()
	stretch := &Stretch{name: name, f: f, noGrad: s.noGrad, evaluates: Evaluating(), inlines: differentiated, rounding: s.rounding}
	if stretch.nans = s.nans; s.trace != nil {
		stretch.branch = s.trace.branch(e)
	}
	return stretch
}

// Record traces a stretch that was made under a trace, on any goroutine.
func (s *Stretch) Record(r Replica) error {
	branch, earlier := s.branch, s.branch.failure
	// This stays if the function panics.
	branch.failure = Errorf(abi.ErrArgument, s.name, "the traced function went on after a replica had failed")
	if err := s.call(r); err != nil {
		return err
	}
	branch.failure, s.end = earlier, len(branch.steps)
	// The plan needs neither, and would keep them alive.
	s.f, s.branch = nil, nil
	return nil
}

// Run calls the function, or replays what was recorded. The context is that of the host step.
func (s *Stretch) Run(ctx context.Context, r Replica) (err error) {
	if s.f != nil {
		return s.call(r)
	}
	within(func(inner *state) {
		*inner = state{replica: r}
		var branch *pausedRun
		if branch, err = ctx.Value(runKey{}).(*pausedRun).branch(s.name, r.Engine()); err == nil {
			err = branch.serveUntil(ctx, s.end)
		}
	})
	return err
}

func (s *Stretch) call(r Replica) (err error) {
	within(func(inner *state) {
		*inner = state{replica: r, trace: s.branch, noGrad: s.noGrad, evaluating: s.evaluates, differentiating: s.inlines}
		inner.rounding, inner.nans = s.rounding, s.nans
		_, err = inner.runScope(func() (_ []*Tensor, err error) {
			replicaScopes.Store(inner.scope, nil)
			defer replicaScopes.Delete(inner.scope)
			replicaMark.handDown(func() { err = s.f() })
			return nil, err
		})
	})
	return err
}

var replicaMark = newMark("scoria.replica")

// StartedByReplica reports whether a replica's function started this goroutine, which is no replica itself.
func StartedByReplica() bool { return CurrentReplica() == nil && replicaMark.isSet() }

// replicaScopes holds the outermost scope of each stretch that is being called.
var replicaScopes sync.Map

// BelongsToReplica reports whether the tensor was made in a stretch that has not ended.
func (t *Tensor) BelongsToReplica() bool {
	outermost := t.owner.Load()
	for outermost != nil && outermost.parent != nil {
		outermost = outermost.parent
	}
	_, found := replicaScopes.Load(outermost)
	return found
}

// Outlive takes the tensor out of its scope. Unlike Keep, it leaves a traced tensor traced.
func (t *Tensor) Outlive() { t.moveTo(nil) }

// Differentiating reports whether the goroutine is inside a function whose gradient is being taken.
func Differentiating() bool { return current().differentiating }

// TraceEngine returns the engine of the goroutine's trace, or nil if there is none yet.
func TraceEngine() *Engine {
	if t := current().trace; t != nil {
		return t.engine
	}
	return nil
}
