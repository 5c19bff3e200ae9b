package tensor

import (
	"errors"
	"strings"
)

// Compose runs an op that f writes as other ops. It frees the values in between, and a step's error takes the op's name.
func Compose(name string, inputs []*Tensor, f func() *Tensor) (*Tensor, error) {
	if err := firstError(name, inputs); err != nil {
		return nil, err
	}
	results, err := Scope(func() ([]*Tensor, error) {
		var result *Tensor
		if s := current(); s.nans != nil && s.composite == nil {
			result = checkComposite(name, inputs, f)
		} else {
			result = f()
		}
		return []*Tensor{result}, result.Check(name)
	})
	if step, ok := errors.AsType[*failure](err); ok {
		_, rule, _ := strings.Cut(step.message, ": ")
		return nil, Errorf(step.kind, name, "%s", rule)
	} else if err != nil {
		return nil, err
	}
	return results[0], nil
}
