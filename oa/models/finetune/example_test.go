package finetune_test

import (
	"context"
	"fmt"
	"log"

	"github.com/scoria-ml/scoria/oa"
	"github.com/scoria-ml/scoria/oa/models"
	"github.com/scoria-ml/scoria/oa/models/finetune"
)

func ExampleRun() {
	ctx := context.Background()
	engine, err := oa.Default()
	if err != nil {
		log.Fatal(err)
	}
	_, err = finetune.Run(ctx, engine, finetune.Options{
		Model: "HuggingFaceTB/SmolLM2-135M-Instruct", Data: "chats.jsonl", Out: "tuned", Steps: 80,
		Progress: func(s finetune.Status) { fmt.Println(s.Step, "of", s.Steps) },
	})
	if err == nil {
		err = models.Quantize(ctx, "tuned", models.QuantizeOptions{Type: "q8_0", Path: "tuned.gguf"})
	}
	if err != nil {
		log.Fatal(err)
	}
}
