package models_test

import (
	"context"
	"flag"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/scoria-ml/scoria/internal/enginetest"
	"github.com/scoria-ml/scoria/oa/models"
)

// Each benchmark here takes turns with its baseline, and reports the median of their ratios.
var benchedDecoder = flag.String("decoder", "", "the model with SmolLM2's markers that benchmarks load in Q8_0")

func benchDecoder(b *testing.B) *models.Decoder {
	if *benchedDecoder == "" {
		b.Skip("it needs -decoder")
	}
	e := enginetest.Open(b, "cpu")
	return enginetest.Must(models.LoadDecoder(b.Context(), e, *benchedDecoder, models.WithQuantization("q8_0")))
}

func reportMedian(b *testing.B, values []float64, unit string) {
	slices.Sort(values)
	b.ReportMetric(values[len(values)/2], unit)
}

// decode returns the text, and the seconds for each token after the first.
func decode(b *testing.B, m *models.Decoder, prompt string, options models.GenerateOptions) (text string, seconds float64) {
	var first time.Time
	count := 0
	for token, err := range m.Generate(b.Context(), prompt, options) {
		if text, count = text+enginetest.Must(token, err).Text, count+1; count == 1 {
			first = time.Now()
		}
	}
	return text, time.Since(first).Seconds() / float64(count-1)
}

func askSmolLM(question string) string {
	return "<|im_start|>user\n" + question + "<|im_end|>\n<|im_start|>assistant\n"
}

func BenchmarkOneTokenBesideFourStreams(b *testing.B) {
	m := benchDecoder(b)
	latency := func() float64 {
		start := time.Now()
		decode(b, m, "The volcano is", models.GenerateOptions{MaxTokens: 1})
		return time.Since(start).Seconds()
	}
	var ratios []float64
	for b.Loop() {
		idle := min(latency(), latency())
		ctx, stop := context.WithCancel(b.Context())
		var started, streams sync.WaitGroup
		for seed := range uint64(4) {
			started.Add(1)
			streams.Go(func() {
				once := sync.OnceFunc(started.Done)
				for range m.Generate(ctx, "Once upon a time", models.GenerateOptions{Temperature: 1, Seed: seed, IgnoreEnd: true}) {
					once()
				}
			})
		}
		started.Wait()
		for range 9 {
			time.Sleep(17 * time.Millisecond) // so as to arrive in the middle of a step
			ratios = append(ratios, latency()/idle)
		}
		stop()
		streams.Wait()
	}
	reportMedian(b, ratios, "times-idle")
	b.ReportMetric(ratios[len(ratios)*9/10], "p90-times-idle")
}

func BenchmarkPromptLookup(b *testing.B) {
	m := benchDecoder(b)
	prompt := askSmolLM("Copy this text, but write Hekla wherever it says Etna.\n\n" +
		"Etna is an active volcano that rises above fields and old towns. Its slopes are covered with dark scoria, which forms when " +
		"gas escapes from lava as it cools. Farmers grow grapes and lemons near Etna, because the soil is rich in minerals. Each " +
		"summer, guides lead visitors along the rim, where steam drifts out of cracks in the ground. Scientists watch Etna day and " +
		"night with cameras and tiltmeters, and they warn the villages whenever the mountain begins to swell.")
	prompt += "Hekla is"
	// So small a model would rather copy than edit.
	bans := &models.LogitBias{m.Tokenizer().EncodeBare(" Etna")[0]: -100}
	var ratios []float64
	for b.Loop() {
		want, plain := decode(b, m, prompt, models.GenerateOptions{MaxTokens: 110, LogitBias: bans, NoSpeculation: true})
		got, guessing := decode(b, m, prompt, models.GenerateOptions{MaxTokens: 110, LogitBias: bans})
		if ratios = append(ratios, plain/guessing); got != want {
			b.Fatalf("guessing gave %q for %q", got, want)
		} else if len(ratios) == 1 {
			b.Log(got)
		}
	}
	reportMedian(b, ratios, "speed-up")
}
