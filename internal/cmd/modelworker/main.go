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
	"sync"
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
	Streams           [][]int32 // in place of the ids: the prompts of concurrent calls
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
		if run.IDs == nil && run.Streams == nil {
			run.IDs, run.Tokens = decoder.Tokenizer().Encode(r.Prompt), r.Tokens
		}
		options := models.GenerateOptions{MaxTokens: run.Tokens, IgnoreEnd: true, NoSpeculation: true}
		if len(run.Streams) > 0 {
			return together(ctx, decoder, run.Streams, options)
		}
		return alone(ctx, decoder, run.IDs, options)
	}, err
}

func alone(ctx context.Context, decoder *models.Decoder, prompt []int32, options models.GenerateOptions) (reply, error) {
	var ids []int32
	var first time.Time
	start := time.Now()
	for token, err := range decoder.GenerateFromIDs(ctx, prompt, options) {
		if err != nil {
			return reply{}, err
		}
		if ids = append(ids, token.ID); len(ids) == 1 {
			first = time.Now()
		}
	}
	return reply{Seconds: time.Since(first).Seconds(), PromptSeconds: first.Sub(start).Seconds(), Answer: ids}, nil
}

// together times all the calls, with their prompts.
func together(ctx context.Context, decoder *models.Decoder, prompts [][]int32, options models.GenerateOptions) (reply, error) {
	answers, errs, start := make([]any, len(prompts)), make([]error, len(prompts)), time.Now()
	var calls sync.WaitGroup
	for i, prompt := range prompts {
		calls.Go(func() {
			own, err := alone(ctx, decoder, prompt, options)
			answers[i], errs[i] = own.Answer, err
		})
	}
	calls.Wait()
	return reply{Seconds: time.Since(start).Seconds(), Answer: answers}, errors.Join(errs...)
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
