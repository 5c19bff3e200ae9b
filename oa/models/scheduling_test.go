package models_test

import (
	"context"
	"errors"
	"iter"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/scoria-ml/scoria/internal/enginetest"
	"github.com/scoria-ml/scoria/oa"
	"github.com/scoria-ml/scoria/oa/models"
)

// The tiny Llama has 2 layers of 2 heads of 8, for keys and for values, in F32.
const llamaPageBytes = 32 * 2 * 2 * 8 * 2 * 4

// drawing is a call's first tokens, with the bits of their scores.
type drawing struct {
	ids    []int32
	scores []float32
}

func (d drawing) equals(o drawing) bool {
	return slices.Equal(d.ids, o.ids) && slices.Equal(d.scores, o.scores)
}

type call struct {
	prompt  string
	options models.GenerateOptions
	leaves  int // after so many tokens
}

func (c call) run(t *testing.T, m *models.Decoder) (d drawing) {
	for token, err := range m.Generate(t.Context(), c.prompt, c.options) {
		if err != nil {
			t.Error(err)
			break
		}
		if d.ids, d.scores = append(d.ids, token.ID), append(d.scores, token.Score.LogProb); len(d.ids) == c.leaves {
			break
		}
	}
	return d
}

// randomCalls share beginnings, and repeat themselves, so that pages are reused and tokens guessed.
func randomCalls(count, tokens int) (calls []call) {
	random := rand.New(rand.NewPCG(3, 4))
	for i := range count {
		options := models.GenerateOptions{MaxTokens: 1 + random.IntN(tokens), Seed: uint64(i), IgnoreEnd: true, Scores: true}
		if i%3 > 0 {
			options.Temperature, options.TopP, options.PresencePenalty = random.Float32(), 0.9, float32(i%2)
		}
		prompt := strings.Repeat("the lava cools. ", random.IntN(9)) + strings.Repeat("gas", 1+random.IntN(4))
		calls = append(calls, call{prompt, options, random.IntN(2 * tokens)})
	}
	return calls
}

func TestASeedGivesTheSameTextUnderAnyLoad(t *testing.T) {
	enginetest.Each(t, func(t *testing.T, e *oa.Engine) {
		fixtures, calls := []string{"llama", "gpt2", "gpt_oss", "phi3", "gemma3_text", "qwen3_moe"}, randomCalls(12, 60)
		if e.Device().Spec() != "cpu" {
			fixtures, calls = []string{"gpt_oss"}, randomCalls(5, 8)
		}
		for _, fixture := range fixtures {
			quiet, draft := loadDecoder(t, e, "testdata/"+fixture), loadDecoder(t, e, "testdata/"+fixture, models.WithCacheDType(oa.BF16))
			var want []drawing
			for _, c := range calls {
				c.options.NoSpeculation = true
				want = append(want, c.run(t, quiet))
				if e.Device().Spec() == "cpu" {
					quiet.ReleaseCache()
				}
			}
			// A budget for little more than the longest text makes texts give way to one another.
			budget := quiet.Stats().CacheBudget / 32
			for _, opts := range [][]models.Option{{models.WithMaxGenerations(3)}, {models.WithCacheBytes(budget), models.WithDraft(draft)}} {
				busy := loadDecoder(t, e, "testdata/"+fixture, opts...)
				var running sync.WaitGroup
				for i, c := range calls {
					running.Go(func() {
						if got := c.run(t, busy); !got.equals(want[i]) {
							t.Errorf("%s, call %d: %v among others, and %v alone", fixture, i, got, want[i])
						}
					})
				}
				running.Wait()
				if s := busy.Stats(); s.Running+s.Waiting != 0 || s.CacheBytes != 0 || s.ReusedTokens == 0 {
					t.Errorf("%s: afterwards %+v", fixture, s)
				}
			}
		}
	})
}

func TestGuessesSaveStepsAndChangeNothing(t *testing.T) {
	e := enginetest.Open(t, "cpu")
	plain := loadDecoder(t, e, "testdata/llama")
	for name, c := range map[string]struct {
		draft   *models.Decoder
		options models.GenerateOptions
	}{
		"lookup": {nil, models.GenerateOptions{}},
		"draft":  {plain, models.GenerateOptions{Temperature: 0.05, Seed: 7}},
	} {
		m := loadDecoder(t, e, "testdata/llama", models.WithDraft(c.draft))
		c.options.MaxTokens, c.options.IgnoreEnd, c.options.Scores = 200, true, true
		got := call{"lava", c.options, 0}.run(t, m)
		c.options.NoSpeculation = true
		if want := (call{"lava", c.options, 0}).run(t, plain); !got.equals(want) {
			t.Errorf("%s: got %v, want %v", name, got.ids, want.ids)
		}
		if s := m.Stats(); s.Accepted < 50 || s.Drafted < s.Accepted || plain.Stats().Drafted != 0 {
			t.Errorf("%s: %+v", name, s)
		}
	}
}

func TestAPromptFindsItsBeginningUntilTheWeightsChange(t *testing.T) {
	m, prompt := loadDecoder(t, enginetest.Open(t, "cpu"), "testdata/llama"), slices.Repeat([]int32{5, 6, 7}, 30)
	cached := func(prompt []int32) (count int) {
		for token, err := range m.GenerateFromIDs(t.Context(), prompt, models.GenerateOptions{MaxTokens: 1}) {
			count = enginetest.Must(token, err).Cached
		}
		return count
	}
	got := []int{cached(prompt), cached(prompt), cached(prompt[:64]), cached(prompt[1:])}
	must(t, m.Model().State()["model.layers.0.self_attn.k_proj.weight"].AddScalarInPlace(1))
	if got = append(got, cached(prompt)); !slices.Equal(got, []int{0, 64, 32, 0, 0}) {
		t.Errorf("reused %v", got)
	}
}

func TestACallerWhoDawdlesHoldsUpNobody(t *testing.T) {
	e, options := enginetest.Open(t, "cpu"), models.GenerateOptions{MaxTokens: 100, Temperature: 1, IgnoreEnd: true}
	for _, bound := range []models.Option{models.WithMaxGenerations(1), models.WithCacheBytes(4 * llamaPageBytes)} {
		m := loadDecoder(t, e, "testdata/llama", bound)
		want := generate(t, m, "lava", options).ids
		next, stop := iter.Pull2(m.Generate(t.Context(), "lava", options))
		var got []int32
		for token, err, more := next(); more; token, err, more = next() {
			if got = append(got, enginetest.Must(token, err).ID); len(got)%40 == 1 {
				generate(t, m, "gas", options)
			}
		}
		if stop(); !slices.Equal(got, want) {
			t.Errorf("got %v, want %v", got, want)
		}
	}
}

func TestTheCachesBudgetBoundsAText(t *testing.T) {
	e := enginetest.Open(t, "cpu")
	m := loadDecoder(t, e, "testdata/llama", models.WithCacheBytes(2*llamaPageBytes))
	if err := generateError(t.Context(), m, strings.Repeat("a", 65), models.GenerateOptions{}); !errors.Is(err, models.ErrCacheFull) {
		t.Errorf("got %v", err)
	}
	if got := generate(t, m, strings.Repeat("a", 60), models.GenerateOptions{IgnoreEnd: true}); len(got.ids) != 5 || got.stop != models.StopContext {
		t.Errorf("got %+v", got)
	}
	other := edited(t, "llama", rewrite("tokenizer.json", func(text []byte) []byte {
		return []byte(strings.NewReplacer(`"a":`, `"b":`, `"b":`, `"a":`).Replace(string(text)))
	}))
	for _, bad := range []models.Option{
		models.WithCacheBytes(100), models.WithCacheBytes(-1), models.WithMaxGenerations(-1),
		models.WithDraft(new(models.Decoder)), models.WithDraft(loadDecoder(t, e, other)),
	} {
		if _, err := models.LoadDecoder(t.Context(), e, "testdata/llama", bad); !errors.Is(err, oa.ErrArgument) {
			t.Errorf("got %v", err)
		}
	}
}

func TestWaitingCallsEndWithTheirContextOrTheDecoder(t *testing.T) {
	m := loadDecoder(t, enginetest.Open(t, "cpu"), "testdata/llama", models.WithMaxGenerations(2))
	ctx, cancel := context.WithCancel(t.Context())
	var started, cancelled, closed sync.WaitGroup
	loop := func(ctx context.Context, want error) {
		err := generateError(ctx, m, "a", models.GenerateOptions{MaxTokens: 1})
		for started.Done(); err == nil; {
			err = generateError(ctx, m, "a", models.GenerateOptions{IgnoreEnd: true})
		}
		if !errors.Is(err, want) {
			t.Errorf("got %v, want %v", err, want)
		}
	}
	started.Add(8)
	for range 4 {
		cancelled.Go(func() { loop(ctx, context.Canceled) })
		closed.Go(func() { loop(t.Context(), oa.ErrClosed) })
	}
	started.Wait()
	cancel()
	cancelled.Wait()
	must(t, m.Close())
	closed.Wait()
}

func TestMinPAndTheRepetitionPenalty(t *testing.T) {
	m := loadDecoder(t, enginetest.Open(t, "cpu"), "testdata/llama")
	prompt := m.Tokenizer().Encode("lava")
	logits := logitsOf(t, m, "lava")[(len(prompt)-1)*m.VocabSize():]
	const temperature, minP = 2, 0.6
	want, got := map[int32]bool{}, map[int32]bool{}
	for id, logit := range logits {
		if math.Exp(float64(logit-slices.Max(logits))/temperature) >= minP {
			want[int32(id)] = true
		}
	}
	for seed := range uint64(20 * len(want)) {
		id := generate(t, m, "lava", models.GenerateOptions{MaxTokens: 1, Temperature: temperature, MinP: minP, Seed: seed}).ids[0]
		if got[id] = true; !want[id] {
			t.Fatalf("drew %d, which is too unlikely", id)
		}
	}
	if len(got) != len(want) || len(want) < 2 || len(want) > len(logits)/2 {
		t.Errorf("drew %d of the %d likely tokens", len(got), len(want))
	}

	options := models.GenerateOptions{MaxTokens: 30, IgnoreEnd: true}
	penalised := loadDecoder(t, m.Engine(), edited(t, "llama", set("generation_config.json", `"repetition_penalty": 3`)))
	free, own := generate(t, m, "lava", options).ids, generate(t, penalised, "lava", options).ids
	options.RepetitionPenalty = 3
	asked := generate(t, m, "lava", options).ids
	options.RepetitionPenalty = 1
	if lifted := generate(t, penalised, "lava", options).ids; slices.Equal(free, own) || !slices.Equal(asked, own) || !slices.Equal(lifted, free) {
		t.Errorf("free %v, the model's own %v, asked for %v, lifted %v", free, own, asked, lifted)
	}
}

func TestALogitOfEitherInfinityIsAnError(t *testing.T) {
	e := enginetest.Open(t, "cpu")
	for _, weight := range []float64{math.Inf(1), math.Inf(-1)} {
		m := loadDecoder(t, e, "testdata/mistral")
		must(t, m.Model().State()["lm_head.weight"].Set(0, weight))
		if err := generateError(t.Context(), m, "a", models.GenerateOptions{MaxTokens: 1}); !errors.Is(err, models.ErrNotFinite) {
			t.Errorf("with a weight of %v: got %v", weight, err)
		}
	}
}
