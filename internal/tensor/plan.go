package tensor

import (
	"context"
	"encoding/binary"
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
}

// NewPlan returns a plan of f.
func NewPlan(f Function) *Plan { return &Plan{f: f, tracing: make(chan struct{}, 1)} }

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
		if s := current(); s.trace != nil || s.differentiating {
			results, err = p.inline(name, inputs)
			return err
		}
		// Inputs that overlap what the plan writes need a trace of their own, on those very tensors.
		var round uint64
		for _, pinned := range []bool{false, true} {
			entry, err := p.find(ctx, name, inputs, pinned)
			if err != nil {
				return err
			}
			// The flag is raised on another goroutine, and may lag behind a context that ended during the trace.
			if ctx.Err() != nil {
				p.cache.giveBack(entry)
				return context.Canceled
			}
			if !pinned {
				round = p.countRun()
			}
			var accepted bool
			results, accepted, err = p.replay(ctx, name, entry.program, inputs, round, cancel)
			p.cache.giveBack(entry)
			if accepted || err != nil {
				return err
			}
		}
		return nil
	})
	return results, err
}

// countRun returns how many runs came before this one.
func (p *Plan) countRun() uint64 {
	runs := &p.runs
	if _, replica := placeOfCaller(); replica >= 0 {
		own, _ := p.replicaRuns.LoadOrStore(replica, new(atomic.Uint64))
		runs = own.(*atomic.Uint64)
	}
	return runs.Add(1) - 1
}

func (p *Plan) inline(name string, inputs []*Tensor) ([]*Tensor, error) {
	return Scope(func() ([]*Tensor, error) {
		made, err := p.f(append([]*Tensor(nil), inputs...))
		if err != nil {
			return nil, err
		}
		// As from a replay, the caller gets results that it may close or overwrite.
		results := make([]*Tensor, len(made))
		for i, t := range made {
			if results[i] = t; t == nil || t.owner.Load() != current().scope {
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
	entry, err := p.find(context.Background(), name, inputs, false)
	if err != nil {
		return "", err
	}
	defer p.cache.giveBack(entry)
	if entry.engine == nil {
		return "0\n", nil
	}
	var record abi.Call
	text, status := cgo.PlanDescribe(&record, entry.handle)
	return text, statusError(name, status, &record)
}

// keyOf returns all that a trace depends on.
func keyOf(inputs []*Tensor, pinned bool) string {
	key := make([]byte, 0, 256)
	add := func(values ...int) {
		for _, value := range values {
			key = binary.AppendVarint(key, int64(value))
		}
	}
	grid, replica := placeOfCaller()
	add(Flag(pinned), Flag(current().noGrad), Flag(Evaluating()), replica, len(grid))
	key = append(key, grid...)
	_, places := distinct(inputs)
	for i, t := range inputs {
		details, _ := t.Details()
		add(places[i], int(t.engine.handle), int(t.dtype), int(details.RequiresGrad), int(details.IsLeaf), int(t.rank))
		add(t.Shape()...)
		if pinned {
			add(int(t.handle.Load()) * int(details.RequiresGrad))
			add(int(details.Storage), details.ByteOffset)
			add(details.Strides[:]...)
		}
	}
	return string(key)
}

// find lends the program for these inputs.
func (p *Plan) find(ctx context.Context, name string, inputs []*Tensor, pinned bool) (*cached, error) {
	key := keyOf(inputs, pinned)
	if entry := p.cache.lend(key); entry != nil {
		return entry, nil
	}
	select {
	case p.tracing <- struct{}{}:
		defer func() { <-p.tracing }()
	case <-ctx.Done():
		return nil, context.Canceled
	}
	if entry := p.cache.lend(key); entry != nil {
		return entry, nil
	}
	compiled, err := compile(name, p.f, inputs, pinned)
	if err != nil {
		return nil, err
	}
	return p.cache.add(key, compiled), nil
}

func (p *Plan) replay(
	ctx context.Context, name string, compiled *program, inputs []*Tensor, round uint64, cancel *atomic.Int32,
) ([]*Tensor, bool, error) {
	if compiled.engine == nil {
		return nil, true, nil
	}
	defer runtime.KeepAlive(compiled)
	if inputs, _ = distinct(inputs); compiled.pinned {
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
