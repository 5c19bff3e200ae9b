package nn_test

import (
	"fmt"
	"log"
	"maps"
	"slices"

	"github.com/scoria-ml/scoria/oa"
	"github.com/scoria-ml/scoria/oa/nn"
)

func Example() {
	e, err := oa.Default()
	if err != nil {
		log.Fatal(err)
	}
	embedding, err := nn.NewEmbedding(e, 256, 16)
	if err != nil {
		log.Fatal(err)
	}
	moe, err := nn.NewMoE(e, 16, 32, 4, 2)
	if err != nil {
		log.Fatal(err)
	}
	tokens, err := oa.FromSlice(e, []int{1, 5}, []byte("light"))
	if err != nil {
		log.Fatal(err)
	}

	y, routing := moe.Forward(embedding.Forward(tokens))
	fmt.Println(y.Shape(), routing.Experts.Shape(), y.Err())

	model := nn.Group{"embedding": embedding, "moe": moe}
	fmt.Println(slices.Sorted(maps.Keys(nn.Parameters(model))))
	// Output:
	// [1 5 16] [5 2] <nil>
	// [embedding.weight moe.down moe.router moe.up]
}

func ExampleSequential() {
	e, err := oa.Default()
	if err != nil {
		log.Fatal(err)
	}
	conv, err := nn.NewConv2d(e, 1, 4, [2]int{3, 3}, oa.Conv2dOptions{Padding: [2]int{1, 1}})
	if err != nil {
		log.Fatal(err)
	}
	model := nn.Sequential{conv, nn.ReLU(), nn.MaxPool2d(oa.Pool2dOptions{Size: [2]int{2, 2}}), nn.Flatten()}

	y := model.Forward(oa.Chain(oa.Ones(e, []int{5, 1, 8, 8})))
	fmt.Println(y.Shape(), y.Err(), slices.Sorted(maps.Keys(model.State())))
	// Output: [5 64] <nil> [0.bias 0.weight]
}
