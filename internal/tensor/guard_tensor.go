package tensor

import (
	"slices"

	"github.com/scoria-ml/scoria/internal/abi"
)

// A tensor's gradientState has a bit for being tracked, and above it counts the times that it has become a new leaf.
const (
	tracked uint32 = 1
	oneCut  uint32 = 2
)

// noteAction follows an action that the core has performed.
func (t *Tensor) noteAction(action abi.TensorAction) {
	switch action {
	case abi.Track:
		t.gradientState.Or(tracked)
	case abi.Untrack:
		t.gradientState.And(^tracked)
	case abi.Cut:
		t.gradientState.And(^tracked)
		t.gradientState.Add(oneCut)
	default:
	}
}

// guardedTensor is one that a traced function closes over.
type guardedTensor struct {
	*Tensor
	state uint32
	bare  bool // the function looked for its accumulator, and there was none
	kept  bool // the function made it, so its state counts only from the end of the trace
}

// guardedInput says that the function looked for an input's accumulator.
type guardedInput struct {
	place int
	found bool
}

func (t *Tensor) hasAccumulator() bool {
	details, _ := t.describe()
	return details.Accumulator != abi.NoAccumulator
}

func (g guardedTensor) holds() bool {
	return g.gradientState.Load() == g.state && (!g.bare || !g.hasAccumulator())
}

// spent reports whether it can never hold again.
func (g guardedTensor) spent() bool {
	return g.gradientState.Load()|tracked != g.state|tracked || g.bare && g.hasAccumulator()
}

func (g guardedTensor) isClosed() bool { return g.handle.Load() == 0 }

// touch notes a tensor that the function uses, unless that is its own or an input.
func (t *trace) touch(used *Tensor) *guardedTensor {
	if t.scope == nil || used.owner.Load().isInside(t.scope) || t.pinned[used] {
		return nil
	}
	if t.touched[used] == nil {
		t.touched[used] = &guardedTensor{Tensor: used, state: used.gradientState.Load()}
	}
	return t.touched[used]
}

// noteAction follows an action of the function's, which may have given a result.
func (t *trace) noteAction(on *Tensor, action abi.TensorAction, found bool) {
	switch {
	case action == abi.Watch || action == abi.Alias || action == abi.MarkWritten || action == abi.Keep:
	case t.pinned[on]:
		// Another handle of the same storage may come next time.
		t.needsCalls = true
	case action == abi.ZeroGradient && on.gradientState.Load()&tracked == 0 && !on.hasAccumulator():
		// The core had nothing to clear.
		t.guardBare(on)
	case action != abi.GetGradient:
	case slices.Contains(t.given, on) && on.owner.Load() == t.scope:
		if details, _ := on.describe(); details.Accumulator != abi.TracedAccumulator {
			t.guards.inputs = append(t.guards.inputs, guardedInput{slices.Index(t.given, on), found})
		}
	case !found:
		t.guardBare(on)
	}
}

func (t *trace) guardBare(leaf *Tensor) {
	if guarded := t.touch(leaf); guarded != nil {
		guarded.bare = true
	}
}

// guardTensors adds those that outlast the trace to its guards.
func (t *trace) guardTensors() {
	for _, guarded := range t.touched {
		if guarded.kept {
			guarded.state = guarded.gradientState.Load()
		}
		if !guarded.isClosed() {
			t.guards.tensors = append(t.guards.tensors, *guarded)
		}
	}
}

// Strides returns the step along each axis, in elements. A trace that asks holds only for inputs laid out alike.
func (t *Tensor) Strides() []int {
	details, ok := t.Details()
	if !ok {
		return nil
	}
	if recording := current().trace; recording != nil {
		recording.needsLayouts = true
	}
	return details.Strides[:t.rank:t.rank]
}

// Touched returns the tensors that the function being traced has closed over so far.
func Touched() (all []*Tensor) {
	if recording := current().trace; recording != nil {
		for used := range recording.touched {
			all = append(all, used)
		}
	}
	return all
}
