// Command onnxworker is Scoria's side of bench/models_onnx.py. It answers each line of JSON with another.
package main

import (
	"context"
	"errors"
	"log"
	"time"

	"github.com/scoria-ml/scoria/internal/worker"
	"github.com/scoria-ml/scoria/oa"
	"github.com/scoria-ml/scoria/oa/onnx"
	"github.com/scoria-ml/scoria/oa/safetensors"
)

// request is to "load" a model, or to "run" or "profile" it once on each file of inputs.
type request struct {
	Do, Model string
	Inputs    []string
}

type reply struct {
	Seconds []float64 `json:"seconds"` // of each call
	Profile string    `json:"profile"`
}

type runner struct {
	engine *oa.Engine
	model  *onnx.Model
}

func (w *runner) answer(ctx context.Context, r request) (result reply, err error) {
	switch r.Do {
	case "load":
		if err = w.model.Close(); err == nil {
			start := time.Now()
			w.model, err = onnx.Load(w.engine, r.Model)
			result.Seconds = []float64{time.Since(start).Seconds()}
		}
		return result, err
	case "profile":
		if err := w.engine.StartProfile(); err != nil {
			return result, err
		}
		_, runErr := w.run(ctx, r.Inputs)
		kernels, err := w.engine.StopProfile()
		return reply{Profile: kernels.String()}, errors.Join(runErr, err)
	}
	return w.run(ctx, r.Inputs)
}

func (w *runner) run(ctx context.Context, paths []string) (result reply, err error) {
	_, err = oa.Scope(func() (_ []*oa.Matrix, err error) {
		cases := map[string]map[string]*oa.Matrix{}
		for _, path := range paths {
			if cases[path] == nil && err == nil {
				cases[path], err = safetensors.Load(w.engine, path)
			}
		}
		for i := 0; i < len(paths) && err == nil; i++ {
			start := time.Now()
			_, err = oa.Scope(func() ([]*oa.Matrix, error) {
				_, err := w.model.Run(ctx, cases[paths[i]])
				return nil, errors.Join(err, w.engine.Sync(ctx))
			})
			result.Seconds = append(result.Seconds, time.Since(start).Seconds())
		}
		return nil, err
	})
	return result, err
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
