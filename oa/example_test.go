package oa_test

import (
	"context"
	"errors"
	"fmt"
	"log"

	"github.com/scoria-ml/scoria/oa"
)

func Example() {
	x, err := oa.FromF32([]int{2, 3}, []float32{1, 2, 3, 4, 5, 6})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(x.MatMulNT(x).SubScalar(14).ReLU())
	// Output:
	// F32 [2 2]
	// [[ 0 18]
	//  [18 63]]
}

func ExampleNewEngine() {
	e, err := oa.NewEngine(oa.WithDevice("cpu"), oa.WithThreads(2), oa.WithMemoryLimit(1<<20))
	if err != nil {
		log.Fatal(err)
	}
	defer e.Close()

	counts, _ := oa.FromSlice(e, []int{3}, []uint8{1, 100, 200})
	fmt.Println(oa.Read[uint8](counts.Add(counts)))
	_, err = oa.Zeros(e, []int{1000, 1000})
	fmt.Println(errors.Is(err, oa.ErrOutOfMemory))
	// Output:
	// [2 200 144] <nil>
	// true
}

func ExampleMatrix_Err() {
	x, _ := oa.FromF32([]int{2, 3}, make([]float32, 6))
	y := x.Add(x.Transpose(0, 1)).Exp().Sum(oa.AllAxes)
	fmt.Println(errors.Is(y.Err(), oa.ErrShape))
	// The carried error adds this file and line to the cause.
	fmt.Println(errors.Unwrap(y.Err()))
	// Output:
	// true
	// oa.Add: shapes do not broadcast: left [2 3], right [3 2]
}

func ExampleNarrow() {
	x, _ := oa.FromF32([]int{2, 3}, []float32{1, 2, 3, 4, 5, 6})
	if err := x.Narrow(1, 1, 3).MulScalarInPlace(10); err != nil {
		log.Fatal(err)
	}
	fmt.Println(x.ReadF32())
	// Output: [1 20 30 4 50 60] <nil>
}

func ExampleWithData() {
	x, _ := oa.FromF32([]int{3}, []float32{1, 2, 3})
	err := oa.WithData(x, func(values []float32) error {
		values[0] = values[1] + values[2]
		return nil
	})
	fmt.Println(x, err)
	// Output: F32 [3] [5 2 3] <nil>
}

func ExampleMatrix_Backward() {
	w, _ := oa.FromF32([]int{2}, []float32{3, -4})
	if err := w.SetRequiresGrad(true); err != nil {
		log.Fatal(err)
	}
	if err := w.Mul(w).Sum(oa.AllAxes).Backward(); err != nil {
		log.Fatal(err)
	}
	fmt.Println(w.GradMatrix())

	err := oa.NoGrad(func() error { return w.SubInPlace(w.GradMatrix().Scale(0.25)) })
	fmt.Println(w, err)
	// Output:
	// F32 [2] [6 -8]
	// F32 [2] [1.5 -2] <nil>
}

func ExampleScope() {
	x, _ := oa.FromF32([]int{2}, []float32{3, 4})
	var squares *oa.Matrix
	results, err := oa.Scope(func() ([]*oa.Matrix, error) {
		squares = x.Mul(x)
		return []*oa.Matrix{squares.Sum(oa.AllAxes).Sqrt()}, nil
	})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(results[0], errors.Is(squares.Err(), oa.ErrClosed))
	// Output: F32 [1] [5] true
}

func ExampleCapture() {
	w, _ := oa.FromF32([]int{2, 2}, []float32{1, 2, -3, 4})
	layer := oa.Capture(func(in ...*oa.Matrix) ([]*oa.Matrix, error) {
		fmt.Println("tracing")
		return []*oa.Matrix{in[0].MatMulNT(w).ReLU().Add(in[0])}, nil
	})
	defer layer.Close()

	x, _ := oa.FromF32([]int{1, 2}, []float32{1, 0})
	for range 2 {
		results, err := layer.Run(context.Background(), x)
		if err != nil {
			log.Fatal(err)
		}
		x = results[0]
		fmt.Println(x.ReadF32())
	}
	description, _ := layer.Describe(x)
	fmt.Print(description)
	// Output:
	// tracing
	// [2 0] <nil>
	// [4 0] <nil>
	// 1 kernel, arena of 0 bytes
	// kernel  sizes      ops
	// gemm    [1 1 2 2]  MatMulNT+ReLU+Add
}

func ExampleMatMulNTEpilogue() {
	x, _ := oa.FromF32([]int{2, 2}, []float32{3, 4, 0, 2})
	lengths := x.Mul(x).Sum(1).Sqrt()

	cosine := oa.NoopEpilogue()
	cosine.RowScale, cosine.RowOp = lengths, oa.ScaleDivide
	cosine.ColScale, cosine.ColOp = lengths, oa.ScaleDivide
	fmt.Println(x.MatMulNTEpilogue(x, cosine).ReadF32())
	// Output: [1 0.8 0.8 1] <nil>
}

func ExampleMoEExpertPlan() {
	x, _ := oa.FromF32([]int{3, 1}, []float32{1, 2, 3})
	probs, _ := oa.FromF32([]int{3, 2}, []float32{0.1, 0.9, 0.8, 0.2, 0.3, 0.7})
	experts, _ := oa.FromF32([]int{2, 1, 1}, []float32{10, 100})

	best, err := oa.TopK(probs, 1, -1)
	if err != nil {
		log.Fatal(err)
	}
	plan, err := oa.MoEExpertPlan(best.Indices, 2)
	if err != nil {
		log.Fatal(err)
	}
	packed := x.MoEGather(plan).GroupedMatMulNT(experts, plan.Offsets)
	fmt.Println(plan.Counts)
	fmt.Println(packed.MoECombine(probs.MoERouteWeights(best.Indices), plan).Flatten())
	// Output:
	// U32 [2] [1 2]
	// F32 [3] [100 20 300]
}
