// Command modelworker is Scoria's side of bench/models.py and models_gguf.py. It answers each line of JSON with another.
package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log"
	"os"
	"time"

	"github.com/scoria-ml/scoria/oa"
	"github.com/scoria-ml/scoria/oa/models"
)

// request is to "load" a job, or to "run" or "profile" the last one loaded. A job with texts embeds them, and one
// without decodes greedily. A run with ids continues those, by its own count of tokens, in place of the job's prompt.
type request struct {
	Do, Model, Prompt string
	Texts             []string
	IDs               []int32
	Tokens            int
}

type reply struct {
	// For a decoder, this runs from its first token to its last, which leaves out the prompt.
	Seconds       float64 `json:"seconds"`
	PromptSeconds float64 `json:"prompt_seconds"`
	Answer        any     `json:"answer"`
	LiveBytes     int64   `json:"live_bytes"`
	PeakBytes     int64   `json:"peak_bytes"`
}

type job func(run request) (reply, error)

// Only these vectors are compared, so that their JSON does not count in the peak memory.
const comparedVectors = 32

func embedding(ctx context.Context, e *oa.Engine, r request) (job, error) {
	encoder, err := models.LoadEncoder(ctx, e, r.Model)
	return func(request) (reply, error) {
		start := time.Now()
		embeddings, err := encoder.Embed(ctx, r.Texts)
		seconds := time.Since(start).Seconds()
		var vectors [][]float32
		for _, embedding := range embeddings[:min(len(embeddings), comparedVectors)] {
			vectors = append(vectors, embedding.Vector)
		}
		return reply{Seconds: seconds, Answer: vectors}, err
	}, err
}

func decoding(ctx context.Context, e *oa.Engine, r request) (job, error) {
	decoder, err := models.LoadDecoder(ctx, e, r.Model)
	return func(run request) (reply, error) {
		if run.IDs == nil {
			run.IDs, run.Tokens = decoder.Tokenizer().Encode(r.Prompt), r.Tokens
		}
		var ids []int32
		var first time.Time
		start := time.Now()
		for token, err := range decoder.GenerateFromIDs(ctx, run.IDs, models.GenerateOptions{MaxTokens: run.Tokens, IgnoreEnd: true}) {
			if err != nil {
				return reply{}, err
			}
			if ids = append(ids, token.ID); len(ids) == 1 {
				first = time.Now()
			}
		}
		return reply{Seconds: time.Since(first).Seconds(), PromptSeconds: first.Sub(start).Seconds(), Answer: ids}, nil
	}, err
}

func profile(e *oa.Engine, run job, r request) (reply, error) {
	if err := e.StartProfile(); err != nil {
		return reply{}, err
	}
	timed, runErr := run(r)
	kernels, err := e.StopProfile()
	return reply{Seconds: timed.Seconds, Answer: kernels.String()}, errors.Join(runErr, err)
}

func serve(ctx context.Context, requests *json.Decoder, replies *json.Encoder) error {
	e, err := oa.NewEngine()
	if err != nil {
		return err
	}
	defer e.Close()
	var current job
	for {
		var r request
		if err := requests.Decode(&r); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		var result reply
		switch {
		case r.Do == "load" && r.Texts != nil:
			current, err = embedding(ctx, e, r)
		case r.Do == "load":
			current, err = decoding(ctx, e, r)
		case r.Do == "run" && current != nil:
			result, err = current(r)
		case r.Do == "profile" && current != nil:
			result, err = profile(e, current, r)
		default:
			err = fmt.Errorf("unexpected request %q", r.Do)
		}
		if err != nil {
			return err
		}
		result.LiveBytes, result.PeakBytes = e.Stats().LiveBytes, e.Stats().PeakBytes
		if err := replies.Encode(result); err != nil {
			return err
		}
	}
}

func main() {
	if err := serve(context.Background(), json.NewDecoder(os.Stdin), json.NewEncoder(os.Stdout)); err != nil {
		log.Fatal(err)
	}
}
