package tensor

import (
	"context"
	"sync"
	"sync/atomic"

	"github.com/scoria-ml/scoria/cgo"
	"github.com/scoria-ml/scoria/internal/abi"
)

// hostWork is what a program keeps of a host step.
type hostWork struct {
	run             HostFunc
	control         *Control // in place of that
	inputs, results int
}

// serve does the work for which the call has paused, and resumes it.
func (c *call) serve(ctx context.Context, work hostWork, cancel *atomic.Int32, made []abi.Tensor) error {
	if work.control != nil {
		if err := c.lend(ctx, work); err != nil {
			return err
		}
		return c.resume(nil, cancel, made)
	}
	var memory [][]byte
	if memory, c.status = cgo.HostMemory(&c.Call, work.inputs+work.results); c.status != abi.OK {
		return c.end(nil)
	}
	if err := work.run(ctx, memory[:work.inputs:work.inputs], memory[work.inputs:]); err != nil {
		return err
	}
	return c.resume(nil, cancel, made)
}

func (c *call) resume(answer []abi.Handle, cancel *atomic.Int32, made []abi.Tensor) error {
	// The other lanes may be full of runs that wait for this one's turn.
	c.lane = working
	c.status = c.pass(func() abi.Status { return cgo.Resume(&c.Call, answer, cancel, made) })
	return c.end(nil)
}

// abandon ends the call if it is still paused.
func (c *call) abandon() {
	if c.Paused != 0 {
		bookkeeping.enter(nil)
		defer bookkeeping.leave()
		cgo.Abandon(c.Paused)
		c.Paused = 0
	}
}

// pausedRun is a run of a program that has host steps.
type pausedRun struct {
	call
	program *program
	round   uint64
	cancel  *atomic.Int32
	made    []abi.Tensor
	served  int

	mutex    sync.Mutex // guards branches
	branches map[*Engine]*pausedRun
}

// runKey finds the run in the context of its host steps.
type runKey struct{}

func (r *pausedRun) finish(ctx context.Context) ([]*Tensor, error) {
	defer func() {
		r.abandon()
		for _, branch := range r.branches {
			branch.abandon()
		}
	}()
	if err := r.serveUntil(context.WithValue(ctx, runKey{}, r), len(r.program.steps)); err != nil {
		return nil, err
	}
	return r.adoptAll(r.made), nil
}

func (r *pausedRun) serveUntil(ctx context.Context, steps int) error {
	for ; r.served < steps; r.served++ {
		if err := r.serve(ctx, r.program.steps[r.served], r.cancel, r.made); err != nil {
			return err
		}
	}
	return nil
}

// branch returns the run of the program's branch on that engine, which starts with the first call.
func (r *pausedRun) branch(name string, e *Engine) (*pausedRun, error) {
	r.mutex.Lock()
	branch, started := r.branches[e]
	if !started {
		if r.branches == nil {
			r.branches = map[*Engine]*pausedRun{}
		}
		branch = &pausedRun{call: call{lane: joiningRun}, program: r.program.branches[e], cancel: r.cancel}
		r.branches[e] = branch
	}
	r.mutex.Unlock()
	if started {
		return branch, nil
	}
	if _, err := branch.begin(name, e, nil, nil); err != nil {
		return nil, err
	}
	branch.run(func() (status abi.Status) {
		_, status = cgo.PlanRun(&branch.Call, branch.program.handle, nil, r.round, r.cancel, nil)
		return status
	})
	return branch, branch.end(nil)
}
