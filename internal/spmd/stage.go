package spmd

import (
	"context"
	"fmt"
	"slices"
	"sync/atomic"

	"github.com/scoria-ml/scoria/internal/abi"
	"github.com/scoria-ml/scoria/internal/tensor"
)

// stage is one call of a ShardMap, or of its gradient. To the caller it is two host steps: one hands out the inputs and
// runs the replicas, and one collects their results, whose shapes only the first has revealed.
type stage struct {
	mesh   *Mesh
	engine *tensor.Engine // the caller's
	inputs []operand
	// body returns a replica's parts of the results, and their specs.
	body func(local int, parts []*tensor.Tensor) ([]*tensor.Tensor, []Spec, error)

	// A gradient also depends on all that the stage before it watched, whose parts the replicas still have.
	before    *stage
	inherited []operand

	locals  []local
	holders atomic.Int32 // of the locals, beside the stage itself
}

// operand is one of the caller's tensors.
type operand struct {
	whole   *tensor.Tensor
	spec    Spec
	tracked bool
	partition
}

// local is what a replica keeps for the gradient.
type local struct {
	watched []*tensor.Tensor // its parts of the tracked inputs, and then those that it inherits
	results []*tensor.Tensor
	specs   []Spec
}

func (s *stage) apply() (_ []*tensor.Tensor, err error) {
	s.locals = make([]local, len(s.mesh.engines))
	var wholes []*tensor.Tensor
	var tracked []operand
	for i := range s.inputs {
		in := &s.inputs[i]
		if in.partition, err = s.mesh.divide(fmt.Sprintf("%s: argument %d", shardMap, i), in.spec, in.whole.Outline()); err != nil {
			return nil, err
		}
		if wholes, in.tracked = append(wholes, in.whole), in.whole.RequiresGrad(); in.tracked {
			tracked = append(tracked, *in)
		}
	}
	if s.before != nil {
		s.before.holders.Add(1)
	}
	results, outputs, err := s.compute(wholes, len(tracked) > 0 || s.before != nil)
	if err != nil {
		s.release()
		return nil, err
	}
	return results, s.attach(append(tracked, s.inherited...), outputs, results)
}

func (s *stage) compute(wholes []*tensor.Tensor, differentiated bool) ([]*tensor.Tensor, []operand, error) {
	underGrad := tensor.Differentiating() && !differentiated
	_, err := s.spread(wholes, nil, differentiated, func(i int) error { return s.runBody(i, underGrad) })
	if err != nil {
		return nil, nil, err
	}
	first := s.locals[0]
	outputs, outlines := make([]operand, len(first.results)), make([]tensor.Outline, len(first.results))
	for i, part := range first.results {
		p, err := s.mesh.assemble(fmt.Sprintf("%s: result %d", shardMap, i), first.specs[i], part.Outline())
		if err != nil {
			return nil, nil, err
		}
		outputs[i], outlines[i] = operand{spec: first.specs[i], partition: p}, p.wholeOutline()
	}
	results, err := s.spread(nil, outlines, false, func(i int) error { return s.send(s.locals[i], outputs) })
	return results, outputs, err
}

// spread is a host step in which each replica calls f, with the bytes of the inputs or of the results at hand.
func (s *stage) spread(
	inputs []*tensor.Tensor, results []tensor.Outline, differentiated bool, f func(local int) error,
) ([]*tensor.Tensor, error) {
	m := s.mesh
	stretches := make([]*tensor.Stretch, len(m.engines))
	for i, e := range m.engines {
		stretches[i] = tensor.NewStretch(shardMap, e, differentiated, func() error { return f(i) })
	}
	if tensor.Tracing() {
		if err := concurrently(m.replicas(), func(i int, r *Replica) error { return stretches[i].Record(r) }); err != nil {
			return nil, err
		}
	}
	return tensor.HostStep{Name: shardMap, Results: results, Run: func(ctx context.Context, inputs, results [][]byte) error {
		return m.run(slices.Concat(inputs, results), func(i int, r *Replica) error { return stretches[i].Run(ctx, r) })
	}}.Apply(s.engine, inputs...)
}

func (s *stage) runBody(i int, underGrad bool) error {
	parts, err := s.receive()
	if err != nil {
		return err
	}
	l := &s.locals[i]
	for j, in := range s.inputs {
		if !in.tracked {
			continue
		}
		watched, err := parts[j].Do(shardMap, abi.Watch, nil)
		if err != nil {
			return err
		}
		watched.Outlive()
		l.watched = append(l.watched, watched)
		// The function may close its argument.
		if parts[j], err = alias(shardMap, watched); err != nil {
			return err
		}
	}
	if s.before != nil {
		l.watched = append(l.watched, s.before.locals[i].watched...)
	}
	made, specs, err := s.body(i, parts)
	if err != nil {
		return err
	}
	l.specs = specs
	for _, t := range made {
		if underGrad && t.RequiresGrad() {
			return tensor.Errorf(abi.ErrArgument, shardMap, "the function closes over an array that requires grad: make it an argument")
		}
		result, err := alias(shardMap, t)
		if err != nil {
			return err
		}
		result.Outlive()
		l.results = append(l.results, result)
	}
	// Under a trace, this is what makes the function's kernels run now.
	return bareStep(func(context.Context, [][]byte, [][]byte) error { return nil })
}

// release frees what the replicas keep, once no later stage needs it.
func (s *stage) release() {
	if s.holders.Add(-1) >= 0 {
		return
	}
	for _, l := range s.locals {
		for _, t := range slices.Concat(l.results, l.watched[:min(len(l.watched), s.trackedCount())]) {
			t.Close()
		}
	}
	if s.before != nil {
		s.before.release()
	}
}

func (s *stage) trackedCount() (count int) {
	for _, in := range s.inputs {
		count += tensor.Flag(in.tracked)
	}
	return count
}
