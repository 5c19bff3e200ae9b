package oa

import (
	"cmp"
	"context"
	"log/slog"
	"os"
	"runtime"
	"sync"

	"github.com/scoria-ml/scoria/internal/abi"
	"github.com/scoria-ml/scoria/internal/tensor"
)

// Engine owns one device's memory and its ordered stream of work.
type Engine tensor.Engine

func (e *Engine) core() *tensor.Engine { return (*tensor.Engine)(e) }

const maxThreads = 1024

func defaultThreads() int { return min(runtime.GOMAXPROCS(0), maxThreads) }

type settings tensor.Settings

// Option is a setting for [NewEngine].
type Option func(*settings)

// WithDevice chooses the device: "auto", "cpu", "vulkan" or "vulkan:N". The default is the environment's SCORIA_DEVICE,
// or else "auto", which takes the hardware GPU or the CPU that should be fastest, judging by their sizes and the
// engine's threads. "vulkan" takes a software driver too, and never the CPU back end.
func WithDevice(spec string) Option { return func(s *settings) { s.Device = spec } }

// WithThreads sets how many threads, from 1 to 1024, the CPU back end uses. The default is GOMAXPROCS.
func WithThreads(n int) Option { return func(s *settings) { s.Threads = n } }

// WithMemoryLimit bounds the bytes that the engine holds for tensors and plans, live and cached together. With zero, the
// default, the bound is a GPU's memory, or else nine tenths of the machine's or the container's.
func WithMemoryLimit(bytes int64) Option { return func(s *settings) { s.MemoryLimit = bytes } }

// WithCacheLimit bounds the freed bytes that the engine keeps for reuse. Zero keeps none. By default the live and
// cached bytes together stay within 1.5 times the peak of the live ones, plus 32 MiB.
func WithCacheLimit(bytes int64) Option { return func(s *settings) { s.CacheLimit = &bytes } }

// WithLogger sends the engine's diagnostics to a logger: collections that it prompts (Debug), its device and the reason
// for it (Info), calls that run out of memory (Warn), and the loss of its device (Error). Nil, the default, is silent.
func WithLogger(logger *slog.Logger) Option { return func(s *settings) { s.Logger = logger } }

// NewEngine opens a device.
func NewEngine(opts ...Option) (*Engine, error) {
	const name = "oa.NewEngine"
	s := settings{Device: cmp.Or(os.Getenv("SCORIA_DEVICE"), "auto"), Threads: defaultThreads()}
	for _, option := range opts {
		if option == nil {
			return nil, tensor.Errorf(ErrArgument, name, "an option is nil")
		}
		option(&s)
	}
	switch {
	case s.Threads < 1 || s.Threads > maxThreads:
		return nil, tensor.Errorf(ErrArgument, name, "the threads must number 1 to %d, got %d", maxThreads, s.Threads)
	case s.MemoryLimit < 0:
		return nil, tensor.Errorf(ErrArgument, name, "the memory limit must not be negative, got %d", s.MemoryLimit)
	case s.CacheLimit != nil && *s.CacheLimit < 0:
		return nil, tensor.Errorf(ErrArgument, name, "the cache limit must not be negative, got %d", *s.CacheLimit)
	}
	e, err := tensor.OpenEngine(name, tensor.Settings(s))
	return (*Engine)(e), err
}

var defaultEngine struct {
	sync.Mutex
	engine *Engine
}

// Default returns the process's shared engine. It is made on first use, and again if it is closed or lost.
func Default() (*Engine, error) {
	defaultEngine.Lock()
	defer defaultEngine.Unlock()
	var err error
	if defaultEngine.engine.core().Check("oa.Default") != nil {
		defaultEngine.engine, err = NewEngine()
	}
	return defaultEngine.engine, err
}

// Device returns the engine's device.
func (e *Engine) Device() Device { return Device{e.core().Device()} }

// Threads returns what [WithThreads] set, or its default.
func (e *Engine) Threads() int { return e.core().Threads() }

// Sync waits for the work queued so far, and reports a failure in it.
func (e *Engine) Sync(ctx context.Context) error { return e.core().Sync(ctx, "oa.Engine.Sync") }

// Stats are an engine's counters.
type Stats struct {
	LiveBytes   int64 // held by tensors and plans
	PeakBytes   int64 // the most that LiveBytes has been
	CachedBytes int64 // freed, and kept for reuse
	Dispatches  int64 // kernels launched
	Submits     int64 // batches sent to a Vulkan device
	HostWaits   int64 // reads and syncs
}

// Stats returns the counters, or zeros once the engine is closed.
func (e *Engine) Stats() Stats {
	s := e.core().Stats()
	return Stats{s.LiveBytes, s.PeakBytes, s.CachedBytes, s.Dispatches, s.Submits, s.HostWaits}
}

// AvailableBytes returns about how much more the engine can hold for tensors and plans: what its memory limit leaves,
// and on a GPU no more than other programs leave. It asks the driver, which takes milliseconds.
func (e *Engine) AvailableBytes() int64 { return e.core().AvailableBytes() }

// ReleaseCache gives back to the system the memory that the engine keeps for reuse, with the arenas of plans that are
// not running. It waits for the device.
func (e *Engine) ReleaseCache() error {
	return e.core().Do("oa.Engine.ReleaseCache", abi.ReleaseCache, 0)
}

// SetRNGSeed sets the state of the sequence from which random ops take a seed when theirs is 0.
func (e *Engine) SetRNGSeed(seed uint64) { e.core().SetSeedState(seed) }

// RNGState returns the value with which [Engine.SetRNGSeed] resumes the sequence.
func (e *Engine) RNGState() uint64 { return e.core().SeedState() }

// SetRNGSeed calls [Engine.SetRNGSeed] on the default engine.
func SetRNGSeed(seed uint64) {
	e, _ := Default() // whatever next uses the default engine reports its error
	e.SetRNGSeed(seed)
}

// Close frees the engine with all its tensors and plans. Calls in progress finish first. Closing again does nothing.
func (e *Engine) Close() error {
	e.core().Close()
	return nil
}
