package plax_test

import (
	"errors"
	"fmt"
	"log"
	"math"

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

// Nothing broadcasts by itself.
func Example() {
	x := tenzr.FromSlice(engine(), []int{2, 3}, []float32{1, 2, 3, 4, 5, 6})
	bias := tenzr.FromSlice(engine(), []int{3}, []float32{10, 20, 30})
	fmt.Println(errors.Is(plax.Add(x, bias).Err(), oa.ErrShape))
	fmt.Println(plax.Add(x, plax.BroadcastInDim(bias, x.Shape(), []int{1})))
	// Output:
	// true
	// F32 [2 3]
	// [[11 22 33]
	//  [14 25 36]]
}

func ExampleDotGeneral() {
	a := tenzr.FromSlice(engine(), []int{2, 2}, []float32{1, 2, 3, 4})
	matrixProduct := plax.DotGeneral(a, a, []int{1}, []int{0}, nil, nil)
	rowByRow := plax.DotGeneral(a, a, []int{1}, []int{1}, []int{0}, []int{0})
	fmt.Println(matrixProduct)
	fmt.Println(rowByRow)
	// Output:
	// F32 [2 2]
	// [[ 7 10]
	//  [15 22]]
	// F32 [2] [5 25]
}

// A transposed convolution doubles a signal's rate by linear interpolation.
func ExampleConvGeneral() {
	signal := tenzr.FromSlice(engine(), []int{1, 1, 3}, []float32{2, 4, 8})
	filter := tenzr.FromSlice(engine(), []int{1, 1, 3}, []float32{0.5, 1, 0.5})
	cfg := plax.ConvConfig{LHSDilation: []int{2}, PadLow: []int{1}, PadHigh: []int{1}}
	fmt.Println(tenzr.Read[float32](plax.ConvGeneral(signal, filter, cfg)))
	// Output: [2 3 4 6 8] <nil>
}

// Max pooling.
func ExampleReduceWindow() {
	x := tenzr.FromSlice(engine(), []int{6}, []float32{1, 5, 4, 2, 0, 3})
	lowest := tenzr.Scalar(engine(), oa.F32, math.Inf(-1))
	fmt.Println(plax.ReduceWindow(x, lowest, []int{2}, []int{2}, nil, nil, plax.CombineMax))
	// Output: F32 [3] [5 4 3]
}

// A histogram. The index that is out of range is skipped.
func ExampleScatterAdd() {
	samples := tenzr.FromSlice(engine(), []int{5}, []int32{2, 0, 2, 7, 2})
	fmt.Println(plax.ScatterAdd(tenzr.Zeros(engine(), oa.I32, []int{3}), samples, tenzr.FullLike(samples, 1), 0))
	// Output: I32 [3] [1 0 3]
}

func ExampleTopK() {
	top := plax.TopK(tenzr.FromSlice(engine(), []int{4}, []float32{1, 1, 1, 5}), 2, -1, true)
	fmt.Println(top.Values, top.Indices)
	// Output: F32 [2] [5 1] I32 [2] [3 0]
}
