package hub_test

import (
	"context"
	"fmt"
	"log"
	"path/filepath"

	"github.com/scoria-ml/scoria/oa/hub"
)

func Example() {
	// A Hub name, such as "openai-community/gpt2", works as this folder does.
	model, err := hub.Open("../safetensors/testdata", hub.WithProgress(func(p hub.Progress) {
		log.Printf("%s: %d of %d bytes", p.File, p.Done, p.Total)
	}))
	if err != nil {
		log.Fatal(err)
	}
	weights, err := model.Weights(context.Background())
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(filepath.ToSlash(weights))
	// Output: ../safetensors/testdata/model.safetensors.index.json
}
