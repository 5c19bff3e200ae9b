package tensor

import (
	"context"
	"errors"
	"reflect"
	"runtime"
	"sync"
	"sync/atomic"

	"github.com/scoria-ml/scoria/cgo"
	"github.com/scoria-ml/scoria/internal/abi"
)

// Plan traces a function once for each kind of input, and replays it.
type Plan struct {
	f     Function
	cache programCache
	runs  atomic.Uint64
	// Each replica counts its own runs, by its number, so that their order does not change its random numbers.
	replicaRuns sync.Map
	// Holds a token while f is being traced. Traces take turns, since f may have Go state of its own.
	tracing chan struct{}
	// The values of the last trace whose guards did not hold at its end. The token guards it.
	unsettled []reflect.Value
	// Holds a token while f is called for want of a replay, since it may write what it closes over.
	calling chan struct{}
	// The program that ran last, if they share their memory.
	latest *atomic.Uint64
}

// NewPlan returns a plan of f.
func NewPlan(f Function) *Plan {
	return &Plan{f: f, tracing: make(chan struct{}, 1), calling: make(chan struct{}, 1)}
}

// Close frees the plan's programs. Runs in progress finish first.
func (p *Plan) Close() {
	if p != nil {
		p.cache.close()
	}
}

func (p *Plan) check(name string, inputs []*Tensor) error {
	switch {
	case p == nil || p.f == nil:
		return Errorf(abi.ErrArgument, name, "the plan or its function is nil")
	case p.cache.isClosed():
		return Errorf(abi.ErrClosed, name, "the plan is closed")
	}
	return firstError(name, inputs)
}

// Run replays the plan, after tracing it if these inputs are of a new kind.
func (p *Plan) Run(ctx context.Context, name string, inputs []*Tensor) (results []*Tensor, err error) {
	if err := p.check(name, inputs); err != nil {
		return nil, err
	}
	err = cancellable(ctx, name, func(cancel *atomic.Int32) error {
		if s := current(); s.trace != nil || s.differentiating || s.calling || s.observes() {
			results, err = p.inline(name, inputs)
			return err
		}
		results, err = p.runFitting(ctx, name, inputs, byShape, cancel)
		return err
	})
	return results, err
}

func (p *Plan) runFitting(ctx context.Context, name string, inputs []*Tensor, loosest fit, cancel *atomic.Int32) ([]*Tensor, error) {
	entry, err := p.findFitting(ctx, name, inputs, loosest)
	if err != nil {
		return nil, err
	}
	defer p.cache.giveBack(entry)
	// The flag is raised on another goroutine, and may lag behind a context that ended during the trace.
	if ctx.Err() != nil {
		return nil, context.Canceled
	}
	if entry.needsCalls {
		return p.callInTurn(ctx, name, inputs)
	}
	p.passMemoryTo(entry.program)
	runs := p.runCount()
	round := runs.Add(1) - 1
	results, accepted, err := p.replay(ctx, name, entry.program, inputs, round, cancel)
	switch {
	case err != nil:
		if errors.Is(err, context.Canceled) || errors.Is(err, abi.ErrOutOfMemory) {
			runs.CompareAndSwap(round+1, round)
		}
		return nil, err
	case !accepted:
		runs.CompareAndSwap(round+1, round)
		return p.runFitting(ctx, name, inputs, byStorage, cancel)
	}
	for place, action := range entry.inputActions {
		if _, err := inputs[place].Do(name, action, nil); err != nil {
			return nil, err
		}
	}
	return results, nil
}

// runCount returns the count of the caller's runs.
func (p *Plan) runCount() *atomic.Uint64 {
	if _, replica := placeOfCaller(); replica >= 0 {
		own, _ := p.replicaRuns.LoadOrStore(replica, new(atomic.Uint64))
		return own.(*atomic.Uint64)
	}
	return &p.runs
}

func (p *Plan) callInTurn(ctx context.Context, name string, inputs []*Tensor) (results []*Tensor, err error) {
	// Replicas wait for each other in collectives, and each has an engine to itself.
	if CurrentReplica() == nil {
		select {
		case p.calling <- struct{}{}:
			defer func() { <-p.calling }()
		case <-ctx.Done():
			return nil, context.Canceled
		}
	}
	within(func(s *state) {
		s.calling = true
		results, err = p.inline(name, inputs)
	})
	return results, err
}

func (p *Plan) inline(name string, inputs []*Tensor) ([]*Tensor, error) {
	return Scope(func() ([]*Tensor, error) {
		older := cgo.LastStorage()
		made, err := p.f(append([]*Tensor(nil), inputs...))
		if err != nil {
			return nil, err
		}
		// As from a replay, the caller gets results that it may close or overwrite.
		results := make([]*Tensor, len(made))
		for i, t := range made {
			details, _ := t.describe()
			if results[i] = t; details.Storage <= older || t.owner.Load() != current().scope {
				if results[i], err = Apply(name, abi.OpCopy, Args{}, t); err != nil {
					return nil, err
				}
			}
		}
		return results, firstError(name, results)
	})
}

// Describe returns the core's description of the program for these inputs, tracing it if need be.
func (p *Plan) Describe(name string, inputs []*Tensor) (string, error) {
	if err := p.check(name, inputs); err != nil {
		return "", err
	}
	if Tracing() {
		return "", Errorf(abi.ErrArgument, name, "a plan cannot be described inside a traced function")
	}
	entry, err := p.findFitting(context.Background(), name, inputs, byShape)
	if err != nil {
		return "", err
	}
	defer p.cache.giveBack(entry)
	if entry.needsCalls {
		return "", Errorf(abi.ErrUnsupported, name, "no replay can do what this function does, so each run calls it")
	}
	if entry.engine == nil {
		return "0\n", nil
	}
	var record abi.Call
	text, status := cgo.PlanDescribe(&record, entry.handle)
	return text, statusError(name, status, &record)
}

func (p *Plan) replay(
	ctx context.Context, name string, compiled *program, inputs []*Tensor, round uint64, cancel *atomic.Int32,
) ([]*Tensor, bool, error) {
	if compiled.engine == nil {
		return nil, true, nil
	}
	defer runtime.KeepAlive(compiled)
	if inputs, _ = distinct(inputs); compiled.fit == byStorage {
		inputs = nil
	}
	c := call{lane: awaitingTurn, done: ctx.Done()}
	handles, err := c.begin(name, compiled.engine, inputs, nil)
	if err != nil {
		return nil, false, err
	}
	made := make([]abi.Tensor, compiled.results)
	var accepted bool
	run := func() (status abi.Status) {
		accepted, status = cgo.PlanRun(&c.Call, compiled.handle, handles, round, cancel, made)
		return status
	}
	if c.run(run); c.status == abi.OutOfMemory && c.Started == 0 {
		// The constants of other shapes must not be the reason that a call fails.
		p.cache.evictIdle()
		c.status = c.pass(run)
	}
	if err := c.end(inputs); err != nil || !accepted {
		return nil, false, err
	}
	if c.Paused != 0 {
		results, err := (&pausedRun{call: c, program: compiled, round: round, cancel: cancel, made: made}).finish(ctx)
		return results, true, err
	}
	return c.adoptAll(made), true, nil
}
