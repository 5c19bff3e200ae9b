package models_test

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/scoria-ml/scoria/internal/enginetest"
	"github.com/scoria-ml/scoria/oa"
	"github.com/scoria-ml/scoria/oa/models"
)

func generateError(ctx context.Context, m *models.Decoder, prompt string, options models.GenerateOptions) (last error) {
	for _, last = range m.Generate(ctx, prompt, options) { //nolint:revive // only the last error matters
	}
	return last
}

func TestATextGetsTheSameVectorInAnyBatch(t *testing.T) {
	enginetest.Each(t, func(t *testing.T, e *oa.Engine) {
		m := loadEncoder(t, e, "testdata/bert")
		kinds := []string{"gas", strings.Repeat("the lava ", 8), strings.Repeat("rock gas ", 8)}
		texts := slices.Repeat(kinds, 40) // full batches, a nearly full one and a remainder
		together := enginetest.Must(m.Embed(t.Context(), texts))
		for k, text := range kinds {
			alone := enginetest.Must(m.Embed(t.Context(), []string{text}))[0]
			for i := k; i < len(texts); i += len(kinds) {
				if d := largestDifference(together[i].Vector, alone.Vector); !(d <= vectorTolerance) {
					t.Fatalf("text %d differs by %g", i, d)
				}
			}
		}
	})
}

func TestConcurrentCallsGetTheirOwnAnswers(t *testing.T) {
	enginetest.Each(t, func(t *testing.T, e *oa.Engine) {
		m := loadDecoder(t, e, "testdata/llama")
		sample := func(seed int) []int32 {
			options := models.GenerateOptions{MaxTokens: 6, Temperature: 2, Seed: uint64(seed), IgnoreEnd: true}
			return generate(t, m, "ab", options).ids
		}
		alone := [][]int32{sample(0), sample(1), sample(2)}
		if slices.Equal(alone[0], alone[1]) {
			t.Errorf("two seeds both drew %v", alone[0])
		}
		var calls sync.WaitGroup
		for i := range 6 {
			calls.Go(func() {
				if got := sample(i % 3); !slices.Equal(got, alone[i%3]) {
					t.Errorf("seed %d drew %v among others and %v alone", i%3, got, alone[i%3])
				}
			})
		}
		calls.Wait()
	})
}

func TestEachStepDrawsAnew(t *testing.T) {
	m := loadDecoder(t, enginetest.Open(t, "cpu"), "testdata/llama")
	// At this temperature every token is as likely, whatever came before.
	ids := generate(t, m, "a", models.GenerateOptions{MaxTokens: 40, Temperature: 1e9, IgnoreEnd: true}).ids
	if slices.Sort(ids); len(slices.Compact(ids)) < 30 {
		t.Errorf("drew few distinct tokens: %v", ids)
	}
}

func TestGenerateSaysWhyItStopped(t *testing.T) {
	e := enginetest.Open(t, "cpu")
	m := loadDecoder(t, e, "testdata/mistral")
	free := generate(t, m, "lava", models.GenerateOptions{MaxTokens: 5, IgnoreEnd: true})
	if len(free.ids) != 5 || free.stop != models.StopMaxTokens {
		t.Errorf("got %+v", free)
	}

	end := free.ids[3]
	ending := loadDecoder(t, e, edited(t, "mistral", set("generation_config.json", fmt.Sprintf(`"eos_token_id": [999, %d]`, end))))
	want := free.ids[:slices.Index(free.ids, end)+1]
	got := generate(t, ending, "lava", models.GenerateOptions{})
	if got.stop != models.StopEnd || !slices.Equal(got.ids, want) || got.text != m.Tokenizer().Decode(want[:len(want)-1], true) {
		t.Errorf("got %+v, want %v and the end", got, want)
	}

	const positions = 320
	full := generate(t, m, strings.Repeat("a", positions-2), models.GenerateOptions{IgnoreEnd: true})
	if m.ContextLength() != positions || len(full.ids) != 3 || full.stop != models.StopContext {
		t.Errorf("with a context of %d: %+v", m.ContextLength(), full)
	}
}

func TestAnEmptyPromptIsTheBeginToken(t *testing.T) {
	m := loadDecoder(t, enginetest.Open(t, "cpu"), "testdata/llama")
	options := models.GenerateOptions{MaxTokens: 4, IgnoreEnd: true}
	if got, want := generate(t, m, "", options), generate(t, m, "<|endoftext|>", options); !slices.Equal(got.ids, want.ids) {
		t.Errorf("got %v, want %v", got.ids, want.ids)
	}
}

func TestCallsLeaveNoMemoryBehind(t *testing.T) {
	enginetest.Each(t, func(t *testing.T, e *oa.Engine) {
		decoder, encoder := loadDecoder(t, e, "testdata/llama"), loadEncoder(t, e, "testdata/bert")
		use := func() int64 {
			for range decoder.Generate(t.Context(), "a", models.GenerateOptions{}) {
				break
			}
			ctx, cancel := context.WithCancel(t.Context())
			defer cancel()
			var errs []error
			for _, err := range decoder.Generate(ctx, "a", models.GenerateOptions{IgnoreEnd: true}) {
				if errs = append(errs, err); len(errs) == 3 {
					cancel()
				}
			}
			if len(errs) != 4 || !errors.Is(errs[3], context.Canceled) {
				t.Errorf("cancelled after 3 tokens: %v", errs)
			}
			_ = enginetest.Must(decoder.Logits(t.Context(), []int32{1})).Close()
			enginetest.Must(encoder.Embed(t.Context(), []string{"gas"}))
			return e.Stats().LiveBytes
		}
		before := use() // makes the plans and the cache
		if after := use(); after != before {
			t.Errorf("%d bytes were live before, and %d after", before, after)
		}
		if err := errors.Join(decoder.Close(), encoder.Close(), decoder.Close()); err != nil || e.Stats().LiveBytes != 0 {
			t.Errorf("after Close: %v, %+v", err, e.Stats())
		}
	})
}

func TestAModelOutlivesTheScopeThatLoadedIt(t *testing.T) {
	e := enginetest.Open(t, "cpu")
	var m *models.Decoder
	enginetest.Must(oa.Scope(func() ([]*oa.Matrix, error) {
		m = loadDecoder(t, e, "testdata/mixtral")
		generate(t, m, "a", models.GenerateOptions{MaxTokens: 2})
		return nil, nil
	}))
	generate(t, m, "a", models.GenerateOptions{MaxTokens: 2})
}

func TestBadCallsAreRefused(t *testing.T) {
	e, ctx := enginetest.Open(t, "cpu"), t.Context()
	decoder, encoder := loadDecoder(t, e, "testdata/llama"), loadEncoder(t, e, "testdata/bert")
	cancelled, cancel := context.WithCancel(ctx)
	cancel()
	expect := func(want error) func(any, error) {
		return func(_ any, got error) {
			t.Helper()
			if !errors.Is(got, want) {
				t.Errorf("got %v, want %v", got, want)
			}
		}
	}
	var noContext context.Context
	for _, options := range []models.GenerateOptions{{MaxTokens: -1}, {Temperature: float32(math.NaN())}, {TopK: -1}, {TopP: 2}} {
		expect(oa.ErrArgument)(nil, generateError(ctx, decoder, "a", options))
	}
	expect(oa.ErrArgument)(nil, generateError(ctx, decoder, strings.Repeat("a", 321), models.GenerateOptions{}))
	expect(oa.ErrArgument)(nil, generateError(ctx, nil, "a", models.GenerateOptions{}))
	expect(oa.ErrArgument)(decoder.Logits(ctx, nil))
	expect(oa.ErrArgument)(decoder.Logits(ctx, []int32{257}))
	expect(oa.ErrArgument)(new(models.Encoder).Embed(ctx, nil))
	expect(oa.ErrArgument)(encoder.Embed(noContext, nil))
	expect(oa.ErrArgument)(models.LoadEncoder(ctx, nil, "testdata/bert"))
	expect(oa.ErrArgument)(models.LoadDecoder(noContext, e, "testdata/gpt2"))
	expect(context.Canceled)(encoder.Embed(cancelled, []string{"gas"}))
	expect(context.Canceled)(models.LoadDecoder(cancelled, e, "testdata/gpt2"))

	_, _ = decoder.Close(), encoder.Close()
	expect(oa.ErrClosed)(encoder.Embed(ctx, []string{"gas"}))
	expect(oa.ErrClosed)(nil, generateError(ctx, decoder, "a", models.GenerateOptions{}))
}

func TestAContinuationKeepsItsFirstSpace(t *testing.T) {
	// The model goes on with "RRR", and this decoder treats R as SentencePiece does its mark for a space.
	spaced := edited(t, "mistral", set("tokenizer.json", `"decoder": {"type": "Metaspace", "replacement": "R"}`))
	m := loadDecoder(t, enginetest.Open(t, "cpu"), spaced)
	if got := generate(t, m, "Scoria is a ", models.GenerateOptions{MaxTokens: 3}).text; got != "   " {
		t.Errorf("got %q", got)
	}
}

func TestIDsGiveWhatTheirTextGives(t *testing.T) {
	e := enginetest.Open(t, "cpu")
	encoder, text := loadEncoder(t, e, "testdata/bert"), strings.Repeat("Lava ", 30)
	want := enginetest.Must(encoder.Embed(t.Context(), []string{text}))[0]
	ids, dropped := encoder.Tokenize(text)
	if got := enginetest.Must(encoder.EmbedIDs(t.Context(), [][]int32{ids}))[0]; dropped != 8 || !slices.Equal(got.Vector, want.Vector) {
		t.Errorf("dropped %d and got %+v, want %+v", dropped, got, want)
	}
	for _, bad := range [][]int32{nil, {-1}, {64}, make([]int32, 33)} {
		if _, err := encoder.EmbedIDs(t.Context(), [][]int32{ids, bad}); !errors.Is(err, oa.ErrArgument) {
			t.Errorf("%v: got %v", bad, err)
		}
	}

	decoder, options := loadDecoder(t, e, "testdata/llama"), models.GenerateOptions{MaxTokens: 4}
	var drawn []int32
	for token, err := range decoder.GenerateFromIDs(t.Context(), decoder.Tokenizer().Encode("lava"), options) {
		drawn = append(drawn, enginetest.Must(token, err).ID)
	}
	if want := generate(t, decoder, "lava", options).ids; !slices.Equal(drawn, want) {
		t.Errorf("drew %v, want %v", drawn, want)
	}
}

// Programs compare these, and key caches by them.
var (
	_ map[models.GenerateOptions]string
	_ map[models.Token]string
)
