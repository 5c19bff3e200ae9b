package tenzr_test

import (
	"context"
	"fmt"
	"log"

	"github.com/scoria-ml/scoria/oa"
	"github.com/scoria-ml/scoria/tenzr"
	"github.com/scoria-ml/scoria/tenzr/plax"
)

func engine() *oa.Engine {
	e, err := oa.Default()
	if err != nil {
		log.Fatal(err)
	}
	return e
}

func ExampleIota() {
	fmt.Println(tenzr.Iota(engine(), oa.I32, []int{2, 3}, 1))
	// Output:
	// I32 [2 3]
	// [[0 1 2]
	//  [0 1 2]]
}

func ExampleGrad() {
	cube := func(x ...*tenzr.Array) *tenzr.Array { return plax.Mul(x[0], plax.Mul(x[0], x[0])) }
	slope := func(x ...*tenzr.Array) *tenzr.Array { return tenzr.Grad(cube)(x...)[0] }
	x := tenzr.Scalar(engine(), oa.F32, 5)
	fmt.Println(slope(x))
	fmt.Println(tenzr.Grad(slope)(x)[0])
	// Output:
	// F32 [] 75
	// F32 [] 30
}

func ExampleValueAndGrad() {
	target := tenzr.FromSlice(engine(), []int{2}, []float32{1, 2})
	squaredError := tenzr.ValueAndGrad(func(w ...*tenzr.Array) *tenzr.Array {
		miss := plax.Sub(w[0], target)
		return plax.ReduceSum(plax.Mul(miss, miss), nil, false)
	})
	loss, gradients := squaredError(tenzr.FullLike(target, 0))
	fmt.Println(loss, gradients[0])
	// Output: F32 [] 5 F32 [2] [-2 -4]
}

func ExampleJit() {
	hypotenuse := tenzr.Jit(func(x ...*tenzr.Array) ([]*tenzr.Array, error) {
		fmt.Println("tracing")
		return []*tenzr.Array{plax.Sqrt(plax.Add(plax.Mul(x[0], x[0]), plax.Mul(x[1], x[1])))}, nil
	})
	defer hypotenuse.Close()
	for _, sides := range [][2]float64{{3, 4}, {5, 12}} {
		results, err := hypotenuse.Run(context.Background(),
			tenzr.Scalar(engine(), oa.F32, sides[0]), tenzr.Scalar(engine(), oa.F32, sides[1]))
		if err != nil {
			log.Fatal(err)
		}
		fmt.Println(results[0])
	}
	// Output:
	// tracing
	// F32 [] 5
	// F32 [] 13
}
