package mila

import (
	"context"
	"errors"
	"sync/atomic"

	"github.com/scoria-ml/scoria/internal/abi"
	"github.com/scoria-ml/scoria/internal/tensor"
	"github.com/scoria-ml/scoria/oa"
)

// ExecutionContext lets calls return before their work is done. All of an engine's contexts share its one ordered
// stream, so a later call or read always sees an earlier result. The CPU back end does its work at once.
type ExecutionContext struct {
	engine *tensor.Engine
	closed atomic.Bool
}

// NewExecutionContext returns a context for the engine's tensors.
func NewExecutionContext(e *oa.Engine) (*ExecutionContext, error) {
	engine := (*tensor.Engine)(e)
	if err := engine.Check("mila.NewExecutionContext"); err != nil {
		return nil, err
	}
	return &ExecutionContext{engine: engine}, nil
}

// Synchronize waits for the work queued so far, and reports a failure in it.
func (ec *ExecutionContext) Synchronize() error {
	const name = "mila.ExecutionContext.Synchronize"
	if err := ec.check(name); err != nil {
		return err
	}
	return ec.engine.Sync(context.Background(), name)
}

// Close synchronizes for the last time. Closing again does nothing.
func (ec *ExecutionContext) Close() error {
	const name = "mila.ExecutionContext.Close"
	if ec == nil || ec.engine == nil || ec.closed.Swap(true) {
		return nil
	}
	if err := wait(name, ec.engine); !errors.Is(err, oa.ErrClosed) {
		return err
	}
	return nil
}

func (ec *ExecutionContext) check(name string) error {
	switch {
	case ec == nil || ec.engine == nil:
		return tensor.Errorf(oa.ErrArgument, name, "the context is nil, or was not made by NewExecutionContext")
	case ec.closed.Load():
		return tensor.Errorf(oa.ErrClosed, name, "the execution context is closed")
	}
	return nil
}

// admit refuses operands that cannot be used together, or in this context, which may be nil.
func (ec *ExecutionContext) admit(name string, operands ...*tensor.Tensor) error {
	if err := tensor.FirstError(name, operands, nil); err != nil {
		return err
	}
	first := operands[0]
	for _, other := range operands[1:] {
		if !first.SameShape(other) {
			return tensor.Errorf(oa.ErrShape, name, "shapes must match: got %v and %v", first.Shape(), other.Shape())
		}
	}
	if ec == nil {
		return nil
	}
	if err := ec.check(name); err != nil {
		return err
	}
	if ec.engine != first.Engine() {
		return tensor.Errorf(oa.ErrEngineMismatch, name, "the context and the tensors belong to different engines")
	}
	return nil
}

// finish starts the work that a call has queued, and without a context waits for it.
func (ec *ExecutionContext) finish(name string, engine *tensor.Engine) error {
	if ec == nil {
		return wait(name, engine)
	}
	_ = engine.Do(name, abi.FlushEngine, 0) // the device remembers a failure, for Synchronize
	return nil
}

// wait does nothing in a traced function, where work is only recorded.
func wait(name string, engine *tensor.Engine) error {
	if tensor.Tracing() {
		return nil
	}
	return engine.Sync(context.Background(), name)
}
