package npy_test

import (
	"fmt"
	"log"

	"github.com/scoria-ml/scoria/oa"
	"github.com/scoria-ml/scoria/oa/npy"
)

func ExampleLoad() {
	engine, err := oa.Default()
	if err != nil {
		log.Fatal(err)
	}
	m, err := npy.Load(engine, "testdata/vector.npy") // numpy.arange(3, dtype="f4")
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(m.DType(), m.Shape())
	fmt.Println(m.ReadF32())
	// Output:
	// F32 [3]
	// [0 1 2] <nil>
}
