package tensor

import (
	"context"
	"errors"
	"runtime"
	"sync/atomic"

	"github.com/scoria-ml/scoria/cgo"
	"github.com/scoria-ml/scoria/internal/abi"
)

// Engine owns a device's memory and its stream of work.
type Engine struct {
	handle    abi.Handle
	device    Device
	threads   int
	closed    atomic.Bool
	collector collector
}

// OpenEngine opens the device that a spec chooses.
func OpenEngine(name, spec string, threads int, memoryLimit int64) (*Engine, error) {
	device, _, err := ChooseDevice(name, spec)
	if err != nil {
		return nil, err
	}
	var record abi.Call
	if status := cgo.EngineOpen(&record, device.Index-1, threads, memoryLimit); status != abi.OK {
		return nil, statusError(name, status, &record)
	}
	e := &Engine{handle: record.Engine, device: device, threads: threads}
	runtime.AddCleanup(e, closeEngine, e.handle)
	return e, nil
}

func closeEngine(handle abi.Handle) {
	cgo.EngineDo(&abi.Call{Engine: handle}, abi.CloseEngine, 0)
}

// Threads returns the count with which the engine was opened, or 0 if it never was.
func (e *Engine) Threads() int {
	if e == nil {
		return 0
	}
	return e.threads
}

// Close frees the engine and all its tensors and plans. Calls in progress finish first.
func (e *Engine) Close() {
	if e != nil && !e.closed.Swap(true) {
		closeEngine(e.handle)
	}
}

// Check returns an error if the engine is nil or closed.
func (e *Engine) Check(name string) error {
	switch {
	case e == nil || e.handle == 0:
		return Errorf(abi.ErrArgument, name, "the engine is nil, or was not made by NewEngine")
	case e.closed.Load():
		return Errorf(abi.ErrClosed, name, "the engine is closed")
	}
	return nil
}

// Device returns the engine's device, or the zero Device for a nil engine.
func (e *Engine) Device() Device {
	if e == nil {
		return Device{}
	}
	return e.device
}

func (e *Engine) call(name string, f func(*abi.Call) abi.Status) error {
	if err := e.Check(name); err != nil {
		return err
	}
	defer runtime.KeepAlive(e)
	record := &abi.Call{Engine: e.handle}
	return statusError(name, f(record), record)
}

// Do performs an action that has no result.
func (e *Engine) Do(name string, action abi.EngineAction, value uint64) error {
	return e.call(name, func(record *abi.Call) abi.Status { return cgo.EngineDo(record, action, value) })
}

// Stats returns the engine's counters, or zeros if it is closed.
func (e *Engine) Stats() (stats abi.Stats) {
	_ = e.call("", func(record *abi.Call) abi.Status { return cgo.EngineStats(record, &stats) })
	return stats
}

// StopProfile ends profiling, and returns a line for each kernel.
func (e *Engine) StopProfile(name string) (lines string, err error) {
	err = e.call(name, func(record *abi.Call) (status abi.Status) {
		lines, status = cgo.ProfileStop(record)
		return status
	})
	return lines, err
}

// Sync waits for the work queued so far.
func (e *Engine) Sync(ctx context.Context, name string) error {
	if Tracing() {
		return Errorf(abi.ErrArgument, name, "the host cannot wait for the device inside a traced function")
	}
	return cancellable(ctx, name, func(cancel *atomic.Int32) error {
		return e.call(name, func(record *abi.Call) abi.Status { return cgo.EngineSync(record, cancel) })
	})
}

// cancellable runs f with a flag that is raised when the context ends.
func cancellable(ctx context.Context, name string, f func(cancel *atomic.Int32) error) error {
	if ctx == nil {
		return Errorf(abi.ErrArgument, name, "the context is nil")
	}
	if ctx.Done() == nil {
		return f(nil)
	}
	if ctx.Err() == nil {
		cancel := new(atomic.Int32)
		defer context.AfterFunc(ctx, func() { cancel.Store(1) })()
		if err := f(cancel); !errors.Is(err, context.Canceled) || ctx.Err() == nil {
			return err
		}
	}
	return Errorf(ctx.Err(), name, "%v", ctx.Err())
}
