// Package tensor is the tensor type over which oa, tenzr and mila are all defined, and the state that each goroutine
// passes down with its calls. Functions take the public name of their caller, for messages.
package tensor

import (
	"runtime"
	"sync"
	"sync/atomic"
	"unsafe"

	"github.com/scoria-ml/scoria/cgo"
	"github.com/scoria-ml/scoria/internal/abi"
)

// Tensor is a handle of the core's, or else an error. Its methods accept nil.
type Tensor struct {
	handle handleCell // zero once closed
	owner  ownerCell
	engine *Engine
	err    error
	shape  [abi.MaxRank]int32
	rank   uint8
	dtype  abi.DType

	gradientState atomic.Uint32 // lets a plan check its tensors without a call of the core

	mutex   sync.Mutex // guards cleanup
	cleanup runtime.Cleanup
}

// The cells are like sync/atomic's types, but their first value costs no atomic write, which a tiny op would feel.
type (
	handleCell struct{ handle uint64 }
	ownerCell  struct{ scope unsafe.Pointer }
)

func (c *handleCell) Load() uint64     { return atomic.LoadUint64(&c.handle) }
func (c *handleCell) take() abi.Handle { return abi.Handle(atomic.SwapUint64(&c.handle, 0)) }

func (c *ownerCell) Load() *scope { return (*scope)(atomic.LoadPointer(&c.scope)) }
func (c *ownerCell) swap(s *scope) *scope {
	return (*scope)(atomic.SwapPointer(&c.scope, unsafe.Pointer(s)))
}

// disown reports whether s was the owner.
func (c *ownerCell) disown(s *scope) bool {
	return atomic.CompareAndSwapPointer(&c.scope, unsafe.Pointer(s), nil)
}

func newTensor(e *Engine, owner *scope, made *abi.Tensor) *Tensor {
	t := &Tensor{
		handle: handleCell{uint64(made.Handle)}, owner: ownerCell{unsafe.Pointer(owner)},
		engine: e, shape: made.Shape, rank: uint8(made.Rank), dtype: abi.DType(made.DType),
	}
	if owner == nil {
		t.leaveToCollector()
	} else {
		owner.hold(t)
	}
	return t
}

// Check returns the error that the tensor carries, or says why it cannot be used.
func (t *Tensor) Check(name string) error {
	switch {
	case t == nil:
		return Errorf(abi.ErrArgument, name, "a tensor is nil")
	case t.err != nil:
		return t.err
	case t.engine == nil:
		return Errorf(abi.ErrArgument, name, "a tensor has no storage")
	case t.handle.Load() == 0:
		return Errorf(abi.ErrClosed, name, "a tensor is closed, or its Scope or traced function has ended")
	}
	return t.engine.Check(name)
}

// Usable reports whether Check would pass.
func (t *Tensor) Usable() bool {
	return t != nil && t.handle.Load() != 0 && t.engine.ended.Load() == nil
}

// Engine returns the tensor's engine, or nil.
func (t *Tensor) Engine() *Engine {
	if t == nil {
		return nil
	}
	return t.engine
}

// DType returns the element type, or F32 for a tensor that never had storage.
func (t *Tensor) DType() abi.DType {
	if t.Engine() == nil {
		return abi.F32
	}
	return t.dtype
}

// Rank returns the number of axes.
func (t *Tensor) Rank() int {
	if t == nil {
		return 0
	}
	return int(t.rank)
}

// Shape returns a copy of the extents, or nil for a tensor that never had storage.
func (t *Tensor) Shape() []int {
	if t.Engine() == nil {
		return nil
	}
	shape := make([]int, t.rank)
	for i := range shape {
		shape[i] = int(t.shape[i])
	}
	return shape
}

// Size returns the extent of an axis, which may count from the end, or -1 if there is no such axis.
func (t *Tensor) Size(axis int) int {
	if axis < 0 {
		axis += t.Rank()
	}
	if axis < 0 || axis >= t.Rank() {
		return -1
	}
	return int(t.shape[axis])
}

// Count returns the number of elements, or 0 for a tensor that never had storage.
func (t *Tensor) Count() int {
	if t.Engine() == nil {
		return 0
	}
	count := 1
	for _, extent := range t.shape[:t.rank] {
		count *= int(extent)
	}
	return count
}

// SameShape reports whether two usable tensors have equal extents.
func (t *Tensor) SameShape(other *Tensor) bool { return t.rank == other.rank && t.shape == other.shape }

// Details returns what only the core knows of the tensor. It is zero, and ok false, for one that cannot be used.
func (t *Tensor) Details() (details abi.Details, ok bool) {
	if recording := current().trace; recording != nil && t.Usable() {
		recording.touch(t)
	}
	return t.describe()
}

// describe is Details, without a trace's coming to rely on the answer.
func (t *Tensor) describe() (details abi.Details, ok bool) {
	if !t.Usable() {
		return details, false
	}
	defer runtime.KeepAlive(t)
	bookkeeping.enter(nil)
	defer bookkeeping.leave()
	ok = cgo.Describe(&abi.Call{}, abi.Handle(t.handle.Load()), &details) == abi.OK
	return details, ok
}
