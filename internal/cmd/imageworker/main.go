// Command imageworker is Scoria's side of bench/models_images.py. It answers each line of JSON with another.
package main

import (
	"context"
	"errors"
	"log"
	"slices"
	"time"

	"github.com/scoria-ml/scoria/internal/worker"
	"github.com/scoria-ml/scoria/oa"
	"github.com/scoria-ml/scoria/oa/images"
	"github.com/scoria-ml/scoria/oa/models"
)

// request is to "load" a model and an image, or to "run" or "profile" so many calls on a batch of that image.
type request struct {
	Do, Model, Image string
	Batch, Calls     int
}

type reply struct {
	Seconds []float64 `json:"seconds"` // of each call
	Answer  any       `json:"answer"`
}

type runner struct {
	engine *oa.Engine
	model  *models.ImageClassifier
	image  models.ImageSource
}

func (w *runner) answer(ctx context.Context, r request) (result reply, err error) {
	switch r.Do {
	case "load":
		img, err := images.Open(r.Image)
		if w.image = models.ImageOf(img); err == nil {
			w.model, err = models.LoadImageClassifier(ctx, w.engine, r.Model)
		}
		return result, err
	case "profile":
		if err := w.engine.StartProfile(); err != nil {
			return result, err
		}
		_, runErr := w.run(ctx, r)
		kernels, err := w.engine.StopProfile()
		return reply{Answer: kernels.String()}, errors.Join(runErr, err)
	}
	return w.run(ctx, r)
}

func (w *runner) run(ctx context.Context, r request) (result reply, err error) {
	batch := slices.Repeat([]models.ImageSource{w.image}, r.Batch)
	for range r.Calls {
		start := time.Now()
		answers, err := w.model.Classify(ctx, batch)
		if err != nil {
			return result, err
		}
		result = reply{append(result.Seconds, time.Since(start).Seconds()), answers[r.Batch-1].Logits}
	}
	return result, nil
}

func main() {
	e, err := oa.NewEngine()
	if err == nil {
		err = worker.AnswerEach((&runner{engine: e}).answer)
	}
	if err != nil {
		log.Fatal(err)
	}
}
