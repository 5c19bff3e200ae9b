package mila_test

import (
	"fmt"
	"log"

	"github.com/scoria-ml/scoria/mila"
	"github.com/scoria-ml/scoria/oa"
)

func Example() {
	e, err := oa.NewEngine()
	if err != nil {
		log.Fatal(err)
	}
	defer e.Close()

	a, _ := mila.FromSlice(e, []int{3}, []int32{1, 2, 3})
	b, _ := mila.FromSlice(e, []int{3}, []int32{10, 20, 30})
	// An error anywhere in the chain comes back from the read.
	fmt.Println(a.Add(b).Mul(a).Read())
	// Output: [11 44 99] <nil>
}

func ExampleExecutionContext() {
	e, err := oa.NewEngine()
	if err != nil {
		log.Fatal(err)
	}
	defer e.Close()
	ec, err := mila.NewExecutionContext(e)
	if err != nil {
		log.Fatal(err)
	}
	defer ec.Close()

	x, _ := mila.FromSlice(e, []int{2, 2}, []float32{1, 2, 3, 4})
	y, _ := mila.NewTensor[float32](e, 2, 2)
	// On a GPU these return at once. The second writes over its own input.
	if err := mila.Multiply(x, x, y, ec); err != nil {
		log.Fatal(err)
	}
	if err := mila.Scale(y, 0.5, y, ec); err != nil {
		log.Fatal(err)
	}
	if err := ec.Synchronize(); err != nil {
		log.Fatal(err)
	}
	fmt.Println(y.Read())
	fmt.Println(mila.Sum(y, ec))
	// Output:
	// [0.5 2 4.5 8] <nil>
	// 15 <nil>
}
