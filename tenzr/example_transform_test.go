package tenzr_test

import (
	"fmt"

	"github.com/scoria-ml/scoria/oa"
	"github.com/scoria-ml/scoria/tenzr"
	"github.com/scoria-ml/scoria/tenzr/plax"
)

// Each example's gradient, for weights that all share.
func ExampleVmap() {
	loss := func(args ...*tenzr.Array) *tenzr.Array {
		y := plax.DotGeneral(args[0], args[1], []int{0}, []int{0}, nil, nil)
		return plax.Mul(y, y)
	}
	w := tenzr.FromSlice(engine(), []int{2}, []float32{1, 1})
	examples := tenzr.FromSlice(engine(), []int{3, 2}, []float32{1, 0, 0, 2, 1, 1})
	fmt.Println(tenzr.Vmap(tenzr.Grad(loss), []int{tenzr.Unmapped, 0}, nil)(w, examples)[0])
	// Output:
	// F32 [3 2]
	// [[2 0]
	//  [0 8]
	//  [4 4]]
}

func ExampleScan() {
	xs := tenzr.FromSlice(engine(), []int{4}, []float32{1, 2, 3, 4})
	carry, ys, err := tenzr.Scan(func(product, x []*tenzr.Array) (next, y []*tenzr.Array) {
		return []*tenzr.Array{plax.Mul(product[0], x[0])}, product
	}, []*tenzr.Array{tenzr.Scalar(engine(), oa.F32, 1)}, []*tenzr.Array{xs}, tenzr.ScanOptions{})
	fmt.Println(carry, ys, err)
	// Output: [F32 [] 24] [F32 [4] [1 1 2 6]] <nil>
}

func ExampleWhile() {
	fmt.Println(tenzr.While(
		func(x ...*tenzr.Array) *tenzr.Array { return plax.Lt(x[0], tenzr.FullLike(x[0], 100)) },
		func(x ...*tenzr.Array) []*tenzr.Array { return []*tenzr.Array{plax.Add(x[0], x[0])} },
		tenzr.Scalar(engine(), oa.I32, 3)))
	// Output: [I32 [] 192] <nil>
}

// With plax.Select, the root's gradient at -4 would make a NaN.
func ExampleCond() {
	rootOrSame := func(x ...*tenzr.Array) *tenzr.Array {
		y, err := tenzr.Cond(plax.Gt(x[0], tenzr.FullLike(x[0], 0)),
			func(x ...*tenzr.Array) []*tenzr.Array { return []*tenzr.Array{plax.Sqrt(x[0])} },
			func(x ...*tenzr.Array) []*tenzr.Array { return x }, x[0])
		if err != nil {
			return tenzr.FromError(err)
		}
		return y[0]
	}
	fmt.Println(tenzr.Vmap(tenzr.Grad(rootOrSame), nil, nil)(tenzr.FromSlice(engine(), []int{2}, []float32{4, -4}))[0])
	// Output: F32 [2] [0.25 1]
}

// The straight-through estimator rounds, but passes the gradient on as if it had not.
func ExampleCustomVJP() {
	round := tenzr.CustomVJP(
		func(x ...*tenzr.Array) (results, residuals []*tenzr.Array) {
			return []*tenzr.Array{plax.Round(x[0])}, nil
		},
		func(_, cotangents []*tenzr.Array) []*tenzr.Array { return cotangents })
	square := func(x ...*tenzr.Array) *tenzr.Array {
		y := round(x...)[0]
		return plax.Mul(y, y)
	}
	fmt.Println(tenzr.ValueAndGrad(square)(tenzr.Scalar(engine(), oa.F32, 2.7)))
	// Output: F32 [] 9 [F32 [] 6]
}
