package oa_test

import (
	"errors"
	"fmt"
	"log"

	"github.com/scoria-ml/scoria/oa"
)

func leaf(values ...float32) *oa.Matrix {
	m := oa.Chain(oa.FromF32([]int{len(values)}, values))
	if err := m.SetRequiresGrad(true); err != nil {
		log.Fatal(err)
	}
	return m
}

// A gradient reversal layer is the identity, with the opposite gradient.
func ExampleFunction() {
	reversal := oa.Function{
		Forward:  func(in ...*oa.Matrix) (out, saved []*oa.Matrix, err error) { return in, nil, nil },
		Backward: func(p oa.Pullback) ([]*oa.Matrix, error) { return []*oa.Matrix{p.Gradients[0].Neg()}, nil },
	}
	x := leaf(1, 2)
	y, err := reversal.Apply(x)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(y[0].Pow(2).Sum(oa.AllAxes).Backward(), x.GradMatrix())
	// Output: <nil> F32 [2] [-2 -4]
}

func ExampleRecompute() {
	w := leaf(3)
	block := func(in ...*oa.Matrix) ([]*oa.Matrix, error) { return []*oa.Matrix{in[0].Mul(w).ReLU().Mul(w)}, nil }
	y, err := oa.Recompute(block, leaf(1, 2))
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(y[0].Sum(oa.AllAxes).Backward(), w.GradMatrix())
	// Output: <nil> F32 [1] [18]
}

func ExampleFindNaN() {
	x := leaf(0, 3)
	err := oa.FindNaN(func() error {
		distance := x.Pow(2).Sqrt()
		return distance.Sum(oa.AllAxes).Backward()
	})
	if found, is := errors.AsType[*oa.NaNError](err); is {
		fmt.Println(found.Op, found.Backward)
	}
	// Output: oa.Pow true
}

func ExampleCheckGradient() {
	halfDetached := func(in ...*oa.Matrix) *oa.Matrix { return in[0].Mul(in[0].Detach()) }
	fmt.Println(oa.CheckGradient(halfDetached, []*oa.Matrix{leaf(0, 3).Cast(oa.F64)}, oa.GradientCheckOptions{}))
	// Output: oa.CheckGradient: the derivative of result [1] by element [1] of input 0 is 3, but finite differences give 6
}
