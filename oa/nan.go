package oa

import (
	"fmt"
	"path/filepath"

	"github.com/scoria-ml/scoria/internal/tensor"
)

// FindNaN runs f, and returns a [*NaNError] for the first op that gives a NaN, or whose gradient does. Without one it
// returns f's own error. Both the forward pass and Backward belong inside f. It covers package tenzr too.
//
// That op fails, so nothing later runs on the NaN, and a Backward changes no accumulator. Plans call their functions
// instead of replaying them, and the host waits for a check of every result: it is slow. It holds for the calling goroutine,
// and for the replicas of a ShardMap.
func FindNaN(f func() error) error {
	if f == nil {
		return tensor.Errorf(ErrArgument, "oa.FindNaN", "the function is nil")
	}
	return tensor.FindNaN(f, func(found tensor.NaN) error { return (*NaNError)(&found) })
}

// NaNError is what [FindNaN] has found.
type NaNError struct {
	Op        string
	File      string // of your code's call of the op, also if the NaN is in its gradient
	Line      int
	Layer     string // the type of the layer of package nn that called the op for you, if one did
	Shape     []int  // of the value that holds the NaN
	Backward  bool   // it appeared while gradients were computed
	Inherited bool   // it was in the op's input, and so came from data, weights or work outside FindNaN
}

func (e *NaNError) Error() string {
	if e == nil {
		return "<nil>"
	}
	what, where := "made a NaN", fmt.Sprintf("at %s:%d", filepath.Base(e.File), e.Line)
	if e.Inherited {
		what = "was given a NaN"
	}
	if e.Backward {
		what += " in the backward pass"
	}
	if e.Layer != "" {
		where = "in " + e.Layer + ", " + where
	}
	return fmt.Sprintf("%s: %s, with shape %v (%s)", e.Op, what, e.Shape, where)
}
