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
	for _, t := range results {
		if t != nil && t.engine != nil && inner.parent == nil {
			t.engine.collector.observe(t.engine, t.engine.Stats().LiveBytes)
			break
		}
	}
	return results, nil
}

func (s *scope) close() {
	var batch [64]abi.Handle
	released := batch[:0]
	for _, t := range s.made {
		if t.owner.CompareAndSwap(s, nil) {
			released = append(released, abi.Handle(t.handle.Swap(0)))
		}
	}
	if len(released) > 0 {
		cgo.Release(released...)
	}
	s.made = nil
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
	previous := t.owner.Swap(owner)
	if owner != nil {
		owner.made = append(owner.made, t)
	} else if previous != nil {
		t.leaveToCollector()
	}
}

func (t *Tensor) leaveToCollector() {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	if handle := abi.Handle(t.handle.Load()); handle != 0 {
		t.cleanup = runtime.AddCleanup(t, release, handle)
	}
}

func release(handle abi.Handle) { cgo.Release(handle) }

// Keep takes the tensor out of every scope. In a trace it also makes it state, which is initialised once.
func (t *Tensor) Keep(name string) *Tensor {
	if t == nil || t.owner.Load() == nil {
		return t
	}
	if Tracing() {
		if _, err := t.Do(name, abi.Keep, nil); err != nil {
			return Chain(nil, err)
		}
	}
	t.moveTo(nil)
	return t
}

// Close frees the tensor's handle. Its storage goes when no view and no graph needs it.
func (t *Tensor) Close() {
	if t == nil {
		return
	}
	t.mutex.Lock()
	defer t.mutex.Unlock()
	if handle := t.handle.Swap(0); handle != 0 {
		t.cleanup.Stop()
		release(abi.Handle(handle))
	}
}
