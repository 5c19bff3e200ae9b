package models_test

import (
	"context"
	"fmt"
	"log"

	"github.com/scoria-ml/scoria/oa"
	"github.com/scoria-ml/scoria/oa/models"
)

func ExampleEncoder() {
	ctx := context.Background()
	engine, err := oa.Default()
	if err != nil {
		log.Fatal(err)
	}
	// A Hub name, such as "sentence-transformers/all-MiniLM-L6-v2", goes in the same place.
	encoder, err := models.LoadEncoder(ctx, engine, "testdata/bert")
	if err != nil {
		log.Fatal(err)
	}
	defer encoder.Close()
	embeddings, err := encoder.Embed(ctx, []string{"a rock of the lava", "the gas"})
	if err != nil {
		log.Fatal(err)
	}
	for _, e := range embeddings {
		fmt.Println(e.Tokens, "tokens give", len(e.Vector), "numbers")
	}
	// Output:
	// 7 tokens give 80 numbers
	// 4 tokens give 80 numbers
}

func ExampleDecoder_Generate() {
	ctx := context.Background()
	engine, err := oa.Default()
	if err != nil {
		log.Fatal(err)
	}
	// This model is tiny and random. With "openai-community/gpt2", print token.Text.
	decoder, err := models.LoadDecoder(ctx, engine, "testdata/gpt2")
	if err != nil {
		log.Fatal(err)
	}
	defer decoder.Close()
	for token, err := range decoder.Generate(ctx, "Scoria is a ", models.GenerateOptions{MaxTokens: 3}) {
		if err != nil {
			log.Fatal(err)
		}
		fmt.Printf("%d %q\n", token.ID, token.Stop)
	}
	// Output:
	// 50 ""
	// 50 ""
	// 50 "max_tokens"
}
