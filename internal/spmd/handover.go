package spmd

import (
	"fmt"

	"github.com/scoria-ml/scoria/internal/comm"
	"github.com/scoria-ml/scoria/internal/tensor"
)

// bareStep is a host step of the calling replica's that has no results.
func bareStep(run tensor.HostFunc, inputs ...*tensor.Tensor) error {
	_, err := tensor.HostStep{Name: shardMap, Run: run}.Apply(Current().engine, inputs...)
	return err
}

// receive returns the calling replica's parts of the inputs.
func (s *stage) receive() ([]*tensor.Tensor, error) {
	step := tensor.HostStep{Name: shardMap}
	partitions, calls := make([]partition, len(s.inputs)), make([]comm.Call, len(s.inputs))
	for i, in := range s.inputs {
		partitions[i], step.Results = in.partition, append(step.Results, in.partOutline())
		calls[i] = comm.Call{
			Name: fmt.Sprintf("argument %d", i), DType: in.dtype, Shape: in.partition.whole,
			Settings: fmt.Sprintf("spec %q", in.spec),
		}
	}
	start := comm.Call{Name: "the start of the function", Settings: fmt.Sprintf("%d arguments, mesh %s", len(calls), s.mesh.grid)}
	step.Run = meeting(start, nil, func(r *Replica, _ comm.Comm, _, parts [][]byte) error {
		for i, p := range partitions {
			// In one process they all have the same caller.
			if r.Mesh.remote != nil {
				if err := comm.Agree(r.world, calls[i]); err != nil {
					return err
				}
			}
			p.take(r.Number, r.wholes[i], parts[i])
		}
		return nil
	})
	return step.Apply(Current().engine)
}

// send puts the calling replica's results in their places.
func (s *stage) send(l local, outputs []operand) error {
	count := comm.Call{Name: "the return of the results", Settings: fmt.Sprintf("%d results", len(l.results))}
	err := bareStep(meeting(count, nil, func(*Replica, comm.Comm, [][]byte, [][]byte) error { return nil }))
	for i := 0; err == nil && i < min(len(l.results), len(outputs)); i++ {
		part, p := l.results[i], outputs[i].partition
		call := comm.Call{
			Name: fmt.Sprintf("result %d", i), DType: part.DType(), Shape: part.Shape(),
			Settings: fmt.Sprintf("spec %q", l.specs[i]),
		}
		var groups [][]int
		if s.mesh.remote != nil && len(p.divided) > 0 {
			groups = s.mesh.Groups(p.divided)
		}
		err = bareStep(meeting(call, groups, func(r *Replica, group comm.Comm, parts, _ [][]byte) error {
			// A gradient's stage has summed its results itself.
			if s.before == nil {
				if err := p.checkRepeats(r, i, parts[0]); err != nil {
					return err
				}
			}
			return p.collect(r, group, r.wholes[i], parts[0])
		}), part)
	}
	return err
}

// collect fills the whole: in one process together with the other replicas, and else from the parts of the group.
func (p partition) collect(r *Replica, group comm.Comm, whole, part []byte) error {
	if group == nil {
		if copyNumber, _ := p.mesh.Locate(r.Number, p.repeated()); copyNumber == 0 || p.mesh.remote != nil {
			p.put(r.Number, whole, part)
		}
		return nil
	}
	if len(p.over[0]) == len(p.divided) {
		return group.AllGather(whole, part)
	}
	parts := make([]byte, len(whole))
	if err := group.AllGather(parts, part); err != nil {
		return err
	}
	for i, replica := range p.mesh.Groups(p.divided)[0] {
		p.put(replica, whole, parts[i*len(part):][:len(part)])
	}
	return nil
}
