package tensor

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"math"
	"runtime"
	"sync/atomic"

	"github.com/scoria-ml/scoria/cgo"
	"github.com/scoria-ml/scoria/internal/abi"
)

// Engine owns a device's memory and its stream of work.
type Engine struct {
	handle  abi.Handle
	device  Device
	threads int
	limit   int64 // the most that it can hold, as far as was known when it opened
	logger  *slog.Logger
	gates   [laneCount]*gate
	ended   atomic.Pointer[failure] // why no call can work any more: it is closed, or its device is lost
	growth  growth
}

// Settings are what an engine is opened with.
type Settings struct {
	Device      string
	Threads     int
	MemoryLimit int64  // zero for the device's memory
	CacheLimit  *int64 // nil to follow the peak
	Logger      *slog.Logger
}

var engineClosed = &failure{abi.ErrClosed, "the engine is closed"}

// OpenEngine opens the device that the settings choose.
func OpenEngine(name string, s Settings) (*Engine, error) {
	if s.Logger == nil || s.Logger.Handler() == nil {
		s.Logger = slog.New(slog.DiscardHandler)
	}
	device, reason, err := ChooseDevice(name, s.Device, s.Threads)
	if err != nil {
		return nil, err
	}
	e, err := openDevice(name, device, s)
	if err != nil && s.Device == "auto" && device.Kind != CPU && !errors.Is(err, abi.ErrArgument) {
		reason = err.Error()
		if device, _, err = ChooseDevice(name, "cpu", s.Threads); err == nil {
			e, err = openDevice(name, device, s)
		}
	}
	if err != nil {
		return nil, err
	}
	s.Logger.Info("scoria: opened an engine", "device", device.Spec, "name", device.Name, "reason", reason)
	return e, nil
}

func openDevice(name string, device Device, s Settings) (*Engine, error) {
	limit := s.MemoryLimit
	if limit == 0 && !device.IsGPU() {
		limit = hostMemory() / 10 * 9
	}
	var record abi.Call
	opening.enter(nil)
	status := cgo.EngineOpen(&record, device.Index-1, s.Threads, limit)
	opening.leave()
	if status != abi.OK {
		return nil, statusError(name, status, &record)
	}
	e := &Engine{handle: record.Engine, device: device, threads: s.Threads, limit: limit, logger: s.Logger}
	if device.IsGPU() {
		// A driver that keeps no budget always reports its whole memory.
		e.limit = min(cmp.Or(limit, math.MaxInt64), device.freeBytes())
	}
	e.growth.bound(s.MemoryLimit)
	for i := range e.gates {
		e.gates[i] = newGate(s.Threads)
	}
	runtime.AddCleanup(e, closeEngine, e.handle)
	if s.CacheLimit == nil {
		return e, nil
	}
	return e, e.Do(name, abi.LimitCache, uint64(*s.CacheLimit))
}

func closeEngine(handle abi.Handle) {
	opening.enter(nil)
	defer opening.leave()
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
	if e != nil && e.handle != 0 && e.ended.Swap(engineClosed) != engineClosed {
		closeEngine(e.handle)
	}
}

// Check returns an error if the engine is nil, closed or lost.
func (e *Engine) Check(name string) error {
	if e == nil || e.handle == 0 {
		return Errorf(abi.ErrArgument, name, "the engine is nil, or was not made by NewEngine")
	}
	if why := e.ended.Load(); why != nil {
		return Errorf(why.kind, name, "%s", why.message)
	}
	return nil
}

// errorOf returns the error for a failing status. A lost device is remembered, for calls that would not reach it.
func (e *Engine) errorOf(name string, status abi.Status, record *abi.Call) error {
	err := statusError(name, status, record)
	switch status {
	case abi.DeviceLost:
		if e.ended.CompareAndSwap(nil, &failure{abi.ErrDeviceLost, abi.Text(record.Message[:])}) {
			e.logger.Error("scoria: the device is lost", "device", e.device.Spec, "error", err)
		}
	case abi.OutOfMemory:
		e.logger.Warn("scoria: out of memory", "device", e.device.Spec, "error", err)
	}
	return err
}

// Device returns the engine's device, or the zero Device for a nil engine.
func (e *Engine) Device() Device {
	if e == nil {
		return Device{}
	}
	return e.device
}

func (e *Engine) call(name string, f func(*abi.Call) abi.Status) error {
	return e.callIn(working, nil, name, f)
}

func (e *Engine) callIn(l lane, done <-chan struct{}, name string, f func(*abi.Call) abi.Status) error {
	if err := e.Check(name); err != nil {
		return err
	}
	c := &call{Call: abi.Call{Engine: e.handle}, name: name, engine: e, lane: l, done: done}
	c.status = c.pass(func() abi.Status { return f(&c.Call) })
	return c.end(nil)
}

// Do performs an action that has no result.
func (e *Engine) Do(name string, action abi.EngineAction, value uint64) error {
	l := working
	if action == abi.ReleaseCache {
		l = awaitingDevice
	}
	return e.callIn(l, nil, name, func(record *abi.Call) abi.Status { return cgo.EngineDo(record, action, value) })
}

// Stats returns the engine's counters, or zeros if it is closed.
func (e *Engine) Stats() (stats abi.Stats) {
	if e == nil {
		return stats
	}
	defer runtime.KeepAlive(e)
	bookkeeping.enter(nil)
	defer bookkeeping.leave()
	cgo.EngineStats(&abi.Call{Engine: e.handle}, &stats)
	return stats
}

// AvailableBytes returns about how much more the engine can hold, or zero if it is closed.
func (e *Engine) AvailableBytes() int64 {
	if e.Check("") != nil {
		return 0
	}
	stats := e.Stats()
	room := e.limit - stats.LiveBytes
	if e.device.IsGPU() {
		room = min(room, e.device.freeBytes()+stats.CachedBytes)
	}
	return max(room, 0)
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
		return e.callIn(awaitingDevice, ctx.Done(), name, func(record *abi.Call) abi.Status {
			return cgo.EngineSync(record, cancel)
		})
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
