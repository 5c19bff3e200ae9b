package tensor

import (
	"slices"
	"time"
	"weak"

	"github.com/scoria-ml/scoria/internal/abi"
)

const (
	// A scope holds its tensors outright, which is cheap, until memory has grown by this much. So one round a request or
	// a training step prompts no collection, and one round a long loop stays bounded.
	scopeSlack = 256 << 20
	// A shorter list is not worth searching for tensors that were closed.
	leastSiftedTensors = 4096
)

// hold adds a tensor whose owner s has become.
func (s *scope) hold(t *Tensor) {
	if count := len(s.made); count == cap(s.made) && count >= leastSiftedTensors {
		s.made = slices.DeleteFunc(s.made, s.hasLost)
		s.made = slices.Grow(s.made, len(s.made))
	}
	s.made = append(s.made, t)
}

func (s *scope) hasLost(t *Tensor) bool {
	return t == nil || t.owner.Load() != s || t.handle.Load() == 0
}

// looseTensor is one that the collector may free before its scope ends.
type looseTensor struct {
	pointer weak.Pointer[Tensor]
	handle  abi.Handle
}

// resolve returns nil for one that was collected. Its cleanup may not have run yet, so this frees it.
func (l looseTensor) resolve() *Tensor {
	t := l.pointer.Value()
	if t == nil {
		release(l.handle)
	}
	return t
}

// loosen lets the collector have the tensors of s, and of the scopes around it, that nothing else refers to. The others
// still end with their scope.
func (s *scope) loosen() {
	for ; s != nil; s = s.parent {
		s.loose = slices.DeleteFunc(s.loose, func(l looseTensor) bool { return s.hasLost(l.resolve()) })
		for _, t := range s.made {
			if !s.hasLost(t) {
				t.leaveToCollector()
				s.loose = append(s.loose, looseTensor{weak.Make(t), abi.Handle(t.handle.Load())})
			}
		}
		s.made = nil
	}
}

func (s *scope) closeLoose() {
	for _, l := range s.loose {
		if t := l.resolve(); t != nil && t.owner.disown(s) {
			t.Close()
		}
	}
	s.loose = nil
}

// outgrowsScopes reports whether memory is well past what was really in use when scopes were last loosened.
func (e *Engine) outgrowsScopes(live int64) bool {
	return live+processCollector.overhead() > e.growth.scopedBound.Load()+scopeSlack
}

// collectInside frees what was forgotten inside s. Other goroutines that are past the bound wait here, with their own
// scopes loosened, and do not add to it meanwhile.
func (e *Engine) collectInside(s *scope) {
	if !e.outgrowsScopes(e.liveBytes()) {
		return
	}
	s.loosen()
	if took, collected := processCollector.raiseScopedBound(e); collected {
		e.logCollection(took)
	}
}

func (c *collector) raiseScopedBound(e *Engine) (took time.Duration, collected bool) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	if !e.outgrowsScopes(e.liveBytes()) {
		return 0, false
	}
	start := c.now()
	scanned := c.collect()
	e.growth.scopedBound.Store((e.liveBytes()+c.overhead())*3/2 + collectorPatience*scanned)
	return c.now().Sub(start), true
}
