package spmd

import (
	"slices"

	"github.com/scoria-ml/scoria/internal/abi"
	"github.com/scoria-ml/scoria/internal/tensor"
)

const shardMap = "tenzr.ShardMap"

// ShardMap calls f on each replica with its parts of the arguments, and joins the replicas' results.
func (m *Mesh) ShardMap(f tensor.Function, inSpecs, outSpecs []Spec, arguments []*tensor.Tensor) ([]*tensor.Tensor, error) {
	switch {
	case len(m.orLone().engines) == 0:
		return nil, tensor.Errorf(abi.ErrArgument, shardMap, "the mesh is nil, or was not made by NewMesh")
	case Current() != nil:
		return nil, tensor.Errorf(abi.ErrUnsupported, shardMap, "it cannot run inside another: give one mesh several axes")
	}
	results, err := tensor.Scope(func() ([]*tensor.Tensor, error) {
		s, err := m.stageOf(f, inSpecs, outSpecs, arguments)
		if err != nil {
			return nil, err
		}
		results, err := s.apply()
		for i, result := range results {
			mark(result, constraint{m.grid, s.locals[0].specs[i]})
		}
		return results, err
	})
	return results, m.tell(err)
}

func (m *Mesh) stageOf(f tensor.Function, inSpecs, outSpecs []Spec, arguments []*tensor.Tensor) (*stage, error) {
	if err := tensor.FirstError(shardMap, arguments, nil); err != nil {
		return nil, err
	}
	if f == nil {
		return nil, tensor.Errorf(abi.ErrArgument, shardMap, "the function is nil")
	}
	s := &stage{mesh: m, engine: m.engines[0]}
	if len(arguments) > 0 {
		s.engine = arguments[0].Engine()
	} else if e := tensor.TraceEngine(); e != nil {
		s.engine = e
	}
	specs, err := m.specsOfArguments(inSpecs, arguments)
	if err != nil {
		return nil, err
	}
	for i, argument := range arguments {
		s.inputs = append(s.inputs, operand{whole: argument, spec: specs[i]})
	}
	s.body = func(_ int, parts []*tensor.Tensor) ([]*tensor.Tensor, []Spec, error) {
		results, err := f(parts)
		if err == nil {
			err = tensor.FirstError("a result", results, nil)
		}
		if err != nil {
			return nil, nil, err
		}
		specs, err := oneEach(outSpecs, len(results), "results")
		return results, specs, err
	}
	return s, nil
}

func (m *Mesh) specsOfArguments(given []Spec, arguments []*tensor.Tensor) ([]Spec, error) {
	if len(given) > 0 {
		return oneEach(given, len(arguments), "arguments")
	}
	specs := make([]Spec, len(arguments))
	for i, argument := range arguments {
		var marked bool
		if specs[i], marked = m.constraintOf(argument); !marked {
			return nil, tensor.Errorf(abi.ErrArgument, shardMap,
				"there are no inSpecs, and argument %d does not come from WithShardingConstraint or ShardMap on mesh %s", i, m.grid)
		}
	}
	return specs, nil
}

func oneEach(specs []Spec, count int, what string) ([]Spec, error) {
	switch len(specs) {
	case count:
		return specs, nil
	case 1:
		return slices.Repeat(specs, count), nil
	}
	return nil, tensor.Errorf(abi.ErrArgument, shardMap, "%d %s need as many specs, or one for all, got %d", count, what, len(specs))
}
