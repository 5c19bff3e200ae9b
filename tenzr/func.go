package tenzr

import (
	"slices"

	"github.com/scoria-ml/scoria/internal/abi"
	"github.com/scoria-ml/scoria/internal/tensor"
)

// Func is any of the forms that a function of arrays takes in this package: those that [Grad] is given and returns,
// that of [ValueAndGrad], and that of [Jit] and [ShardMap].
type Func interface {
	func(...*Array) *Array | func(...*Array) []*Array | func(...*Array) (*Array, []*Array) | func(...*Array) ([]*Array, error)
}

// listing returns the function in the form that the core takes, or nil for nil.
func listing[F Func](f F) tensor.Function {
	if f == nil {
		return nil
	}
	return overTensors(func(args ...*Array) ([]*Array, error) {
		switch f := any(f).(type) {
		case func(...*Array) *Array:
			return []*Array{f(args...)}, nil
		case func(...*Array) []*Array:
			return f(args...), nil
		case func(...*Array) (*Array, []*Array):
			first, rest := f(args...)
			return slices.Concat([]*Array{first}, rest), nil
		}
		return any(f).(func(...*Array) ([]*Array, error))(args...)
	})
}

// transformed returns a function of f's own form, which gives f and its arguments to the transform.
func transformed[F Func](name string, f F, transform func(tensor.Function, []*tensor.Tensor) ([]*tensor.Tensor, error)) F {
	listed := listing(f)
	// The count is that of f's results, or -1 if f was not reached.
	attempt := func(args []*Array) (_ []*Array, count int, _ error) {
		if listed == nil {
			return nil, len(args) + 1, errorOfNil(name)
		}
		count = -1
		results, err := transform(func(inputs []*tensor.Tensor) ([]*tensor.Tensor, error) {
			results, err := listed(inputs)
			count = len(results)
			return results, err
		}, tensorsOf(args))
		return arraysOf(results), count, err
	}
	carrying := func(args ...*Array) []*Array {
		results, count, err := attempt(args)
		if err == nil {
			return results
		}
		// The caller will index the results, so there must be as many as ever.
		failed := []*Array{chain(nil, err)}
		if count < 0 {
			count = countResults(listed, slices.Repeat(failed, len(args)))
		}
		return slices.Repeat(failed, max(count, 1))
	}
	for _, form := range []any{
		carrying,
		func(args ...*Array) *Array { return carrying(args...)[0] },
		func(args ...*Array) (*Array, []*Array) {
			results := carrying(args...)
			return results[0], results[1:]
		},
	} {
		if same, is := form.(F); is {
			return same
		}
	}
	return any(func(args ...*Array) ([]*Array, error) {
		results, _, err := attempt(args)
		return results, err
	}).(F)
}

// countResults calls f on arrays that carry an error. A function that relies on their shapes may panic, which the
// caller could not have foreseen.
func countResults(f tensor.Function, failed []*Array) (count int) {
	defer func() {
		if recover() != nil {
			count = len(failed) + 1
		}
	}()
	results, _ := f(tensorsOf(failed))
	return len(results)
}

func errorOfNil(name string) error { return tensor.Errorf(abi.ErrArgument, name, "a function is nil") }
