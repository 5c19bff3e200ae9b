package safetensors_test

import (
	"fmt"
	"log"

	"github.com/scoria-ml/scoria/oa"
	"github.com/scoria-ml/scoria/oa/safetensors"
)

func ExampleOpen() {
	engine, err := oa.Default()
	if err != nil {
		log.Fatal(err)
	}
	file, err := safetensors.Open("testdata/model.safetensors.index.json")
	if err != nil {
		log.Fatal(err)
	}
	defer file.Close()
	fmt.Println(file.Names(), file.Metadata())
	fmt.Println(file.Info("a"))

	a, err := file.Load(engine, "a")
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(a.ReadF32())
	// Output:
	// [a b eight] map[format:pt]
	// F32 [2 3] <nil>
	// [0 1 2 3 4 5] <nil>
}
