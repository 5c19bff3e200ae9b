package tensor

import (
	"slices"
	"sync"

	"github.com/scoria-ml/scoria/internal/abi"
)

// NaN says where one first appeared.
type NaN struct {
	Op        string
	File      string
	Line      int
	Layer     string
	Shape     []int
	Backward  bool
	Inherited bool
}

// nanSearch checks every op that a goroutine runs, and the gradient of each.
type nanSearch struct {
	errorOf func(NaN) error
	mutex   sync.Mutex // replicas share the search
	first   error
	leaves  map[*Tensor]bool // that ops have used since the last Backward
}

// FindNaN runs f with plans inlined, and returns the error of the first NaN, or else f's own.
func FindNaN(f func() error, errorOf func(NaN) error) (err error) {
	if sketching() != nil {
		return RefuseOnTape("oa.FindNaN")
	}
	if recording := current().trace; recording != nil {
		recording.needsCalls = true
	}
	search := &nanSearch{errorOf: errorOf, leaves: map[*Tensor]bool{}}
	within(func(s *state) {
		s.nans = search
		err = f()
	})
	if search.first != nil {
		return search.first
	}
	return err
}

// searching returns the goroutine's search, unless what it does is only being traced.
func searching() *nanSearch {
	if s := current(); s.trace == nil {
		return s.nans
	}
	return nil
}

// unobserved runs the search's own ops.
func unobserved(f func()) {
	within(func(s *state) {
		s.nans, s.recorder = nil, nil
		f()
	})
}

// findNaN returns the first of the tensors that holds a NaN, or nil.
func findNaN(name string, tensors []*Tensor) (found *Tensor, err error) {
	unobserved(func() {
		_, err = Scope(func() ([]*Tensor, error) {
			for _, t := range tensors {
				if details, ok := t.describe(); !ok || t.dtype < abi.F16 || details.Format != 0 {
					continue
				}
				marks := Chain(Apply(name, abi.OpNe, Args{}, t, t))
				count, err := Read[float32](name, Chain(Apply(name, abi.OpTotal, Args{}, marks)))
				if err != nil || count[0] > 0 {
					found = t
					return nil, err
				}
			}
			return nil, nil
		})
	})
	return found, err
}

// check fails if one of the tensors holds a NaN. It has been inherited if one of the sources does too.
func (n *nanSearch) check(name string, at *site, backward bool, tensors, sources []*Tensor) error {
	found, err := findNaN(name, tensors)
	if found == nil || err != nil {
		return err
	}
	source, err := findNaN(name, sources)
	if err != nil {
		return err
	}
	n.mutex.Lock()
	defer n.mutex.Unlock()
	if n.first == nil {
		n.first = n.errorOf(NaN{name, at.file, at.line, at.layer, found.Shape(), backward || current().backward, source != nil})
	}
	return n.first
}

func (n *nanSearch) apply(name string, op CoreOp, inputs []*Tensor) (results []*Tensor, err error) {
	at := currentSite()
	if op.Results == 0 {
		return nil, n.write(name, at, op, inputs)
	}
	unobserved(func() {
		results, err = Scope(func() ([]*Tensor, error) {
			probed, err := Each(name, inputs, func(t *Tensor, name string) (*Tensor, error) { return n.probe(name, at, t) })
			if err != nil {
				return nil, err
			}
			return op.Apply(name, probed)
		})
	})
	if err == nil && at.composite == "" {
		err = n.check(name, at, false, results, inputs)
	}
	if err != nil {
		return nil, err
	}
	return results, nil
}

// write stops a NaN before it is written somewhere, if it can.
func (n *nanSearch) write(name string, at *site, op CoreOp, inputs []*Tensor) (err error) {
	read, written := inputs, inputs
	switch op.Op {
	case abi.OpFill, abi.OpCopyFrom:
		read = inputs[1:]
	case abi.OpSetRows:
		read, written = inputs[1:], nil
	default:
	}
	if err := n.check(name, at, false, read, read); err != nil {
		return err
	}
	if unobserved(func() { _, err = op.Apply(name, inputs) }); err != nil {
		return err
	}
	return n.check(name, at, false, written, nil)
}

// probe returns an op's input behind a node that checks the gradient which the op sends it.
func (n *nanSearch) probe(name string, at *site, input *Tensor) (*Tensor, error) {
	details, _ := input.describe()
	if !input.RequiresGrad() || at.composite != "" && (current().composite == nil || input.owner.Load().isInside(current().composite.scope)) {
		return input, nil
	}
	if details.IsLeaf != 0 {
		n.mutex.Lock()
		n.leaves[input] = true
		n.mutex.Unlock()
	}
	if at.composite != "" {
		name = at.composite
	}
	return only(WithGradient(name, []*Tensor{input}, []*Tensor{input}, nil, func(p Pullback) ([]*Tensor, error) {
		if now := searching(); now != nil {
			return p.Gradients, now.check(name, at, true, p.Gradients, nil)
		}
		return p.Gradients, nil
	}))
}

// checkSums follows Backward. Infinite gradients from several ops can add up to a NaN that none of them made.
func (n *nanSearch) checkSums(name string) error {
	var gradients []*Tensor
	n.mutex.Lock()
	leaves := n.leaves
	n.leaves = map[*Tensor]bool{}
	n.mutex.Unlock()
	for leaf := range leaves {
		if gradient, _ := leaf.do(name, abi.GetGradient, nil); gradient != nil {
			defer gradient.Close()
			gradients = append(gradients, gradient)
		}
	}
	return n.check(name, currentSite(), true, gradients, nil)
}

// composite is an op that is written as others. Those may make NaNs that it then discards, so only its result counts.
type composite struct {
	name  string
	scope *scope
}

// checkComposite is f, for a goroutine that is searching.
func checkComposite(name string, inputs []*Tensor, f func() *Tensor) (result *Tensor) {
	within(func(s *state) {
		s.composite = &composite{name, s.scope}
		result = f()
	})
	return Chain(only(Invoke(name, nanCheck{}, slices.Insert(slices.Clone(inputs), 0, result)...)))
}

// nanCheck is the primitive that takes a composite's result and its inputs, and gives that result.
type nanCheck struct{}

func (nanCheck) Apply(name string, inputs []*Tensor) ([]*Tensor, error) {
	if n := searching(); n != nil {
		if err := n.check(name, currentSite(), false, inputs[:1], inputs[1:]); err != nil {
			return nil, err
		}
	}
	return Action(abi.Alias).Apply(name, inputs[:1])
}
