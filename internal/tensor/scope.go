package tensor

import (
	"runtime"

	"github.com/scoria-ml/scoria/cgo"
	"github.com/scoria-ml/scoria/internal/abi"
)

// scope owns the tensors made inside it. A tensor that no scope owns is left to the collector.
type scope struct {
	parent *scope
	made   []*Tensor
	loose  []looseTensor
	// The engine of the last call inside, and its live bytes then.
	engine *Engine
	live   int64
}

func (s *scope) note(e *Engine, live int64) {
	if s.engine != e {
		s.engine = e
	}
	if s.live = live; e.outgrowsScopes(live) {
		e.collectInside(s)
	}
}

// Scope runs f and frees the tensors that it made, except those that it returns without an error.
func Scope(f func() ([]*Tensor, error)) (results []*Tensor, err error) {
	within(func(s *state) { results, err = s.runScope(f) })
	return results, err
}

func (s *state) runScope(f func() ([]*Tensor, error)) ([]*Tensor, error) {
	inner := &scope{parent: s.scope}
	s.scope = inner
	defer inner.close()
	results, err := f()
	if err != nil {
		return nil, err
	}
	for _, t := range results {
		if t != nil && t.owner.Load() == inner {
			t.moveTo(inner.parent)
		}
	}
	return results, nil
}

func (s *scope) close() {
	var batch [64]abi.Handle
	released := batch[:0]
	for _, t := range s.made {
		if !t.owner.disown(s) {
			continue
		}
		if released = append(released, t.handle.take()); len(released) == len(batch) {
			releaseAll(released)
			released = released[:0]
		}
	}
	if len(released) > 0 {
		releaseAll(released)
	}
	s.made = nil
	s.closeLoose()

	// What was returned, kept or captured may be garbage by now.
	switch {
	case s.engine == nil:
	case s.parent == nil:
		s.engine.observe(s.live)
	default:
		s.parent.note(s.engine, s.live)
	}
}

// isInside reports whether other is s or a scope around it.
func (s *scope) isInside(other *scope) bool {
	for ; s != nil; s = s.parent {
		if s == other {
			return true
		}
	}
	return false
}

// moveTo hands the tensor to a scope of this goroutine, or with nil to the collector.
func (t *Tensor) moveTo(owner *scope) {
	previous := t.owner.swap(owner)
	if owner != nil {
		owner.hold(t)
	} else if previous != nil {
		t.leaveToCollector()
	}
}

func (t *Tensor) leaveToCollector() {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	if handle := abi.Handle(t.handle.Load()); handle != 0 && t.cleanup == (runtime.Cleanup{}) {
		t.cleanup = runtime.AddCleanup(t, release, handle)
	}
}

func release(handle abi.Handle) { releaseAll([]abi.Handle{handle}) }

func releaseAll(handles []abi.Handle) {
	bookkeeping.enter(nil)
	cgo.Release(handles...)
	bookkeeping.leave()
}

// Keep takes the tensor out of every scope. In a trace it also makes it state, which is initialised once.
func (t *Tensor) Keep(name string) *Tensor {
	if t == nil || t.owner.Load() == nil {
		return t
	}
	recording := current().trace
	if recording == nil {
		t.moveTo(nil)
		return t
	}
	if _, err := t.Do(name, abi.Keep, nil); err != nil {
		return Chain(nil, err)
	}
	made := recording.touch(t) == nil
	t.moveTo(nil)
	if guarded := recording.touch(t); guarded != nil && made {
		guarded.kept = true
	}
	return t
}

// Close frees the tensor's handle. Its storage goes when no view and no graph needs it.
func (t *Tensor) Close() {
	if t == nil {
		return
	}
	t.mutex.Lock()
	defer t.mutex.Unlock()
	handle := t.handle.take()
	if handle == 0 {
		return
	}
	if t.cleanup != (runtime.Cleanup{}) {
		t.cleanup.Stop()
	}
	release(handle)
}
