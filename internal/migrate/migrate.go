// Package migrate brings optimiser state from version 1 of the model file and of the training checkpoint up to date.
// There, AdamW had one count, "steps", where it now also has "steps.NAME" for each parameter.
package migrate

import (
	"strings"

	"github.com/scoria-ml/scoria/oa"
)

// Has returns the test of whether a name is in the state.
func Has(state map[string]*oa.Matrix) func(name string) bool {
	return func(name string) bool { return state[name] != nil }
}

// SourcesOfCount reports whether the name is a parameter's count, under any prefix, in a state that has the names from
// which [Count] makes it.
func SourcesOfCount(name string, has func(name string) bool) (steps, square string, ok bool) {
	for at := 0; ; {
		if parameter, counts := strings.CutPrefix(name[at:], "steps."); counts {
			if steps, square = name[:at]+"steps", name[:at]+"square."+parameter; has(steps) && has(square) {
				return steps, square, true
			}
		}
		dot := strings.IndexByte(name[at:], '.')
		if dot < 0 {
			return "", "", false
		}
		at += dot + 1
	}
}

// Count returns a parameter's count from the optimiser's. One whose mean square is still zero has had no gradient, and
// starts from zero.
func Count(steps, square *oa.Matrix) *oa.Matrix {
	if square.IsEmpty() && square.Err() == nil {
		return steps
	}
	return square.Max(oa.AllAxes).Cast(oa.Bool).Cast(steps.DType()).Mul(steps)
}
