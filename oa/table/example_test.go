package table_test

import (
	"fmt"
	"log"

	"github.com/scoria-ml/scoria/oa"
	"github.com/scoria-ml/scoria/oa/table"
)

func Example() {
	e, err := oa.Default()
	if err != nil {
		log.Fatal(err)
	}
	data, err := table.ReadCSV("testdata/rocks.csv", table.Options{})
	if err != nil {
		log.Fatal(err)
	}
	classes, err := data.Classes("rock")
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(classes)
	fmt.Println(oa.Chain(data.Numbers(e, "density", "silica")).ReadF32())
	fmt.Println(oa.Read[int32](oa.Chain(data.Labels(e, "rock", classes))))
	// Output:
	// [basalt pumice]
	// [0.6 70 2.9 49.5 3 48] <nil>
	// [1 0 0] <nil>
}
