package models_test

import (
	"errors"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/scoria-ml/scoria/internal/enginetest"
	"github.com/scoria-ml/scoria/oa"
	"github.com/scoria-ml/scoria/oa/models"
	"github.com/scoria-ml/scoria/oa/nn"
)

func logitsOf(t *testing.T, m *models.Decoder, text string) []float32 {
	t.Helper()
	logits := enginetest.Must(m.Logits(t.Context(), m.Tokenizer().Encode(text)))
	defer logits.Close()
	return enginetest.Must(logits.ReadF32())
}

func TestMistralHasAWindowUnlessItIsNull(t *testing.T) {
	e := enginetest.Open(t, "cpu")
	for want, change := range map[int]edit{4096: without("sliding_window"), 0: config(`"sliding_window": null`)} {
		m := loadDecoder(t, e, edited(t, "mistral", change))
		if got := nn.Find(m.Model(), "model.layers.1.self_attn").(*nn.Attention).Window; got != want {
			t.Errorf("the window is %d, want %d", got, want)
		}
	}
}

func TestAWindowBoundsTheCacheAndALongContextCostsNothing(t *testing.T) {
	e := enginetest.Open(t, "cpu")
	m := loadDecoder(t, e, edited(t, "phi3", config(`"max_position_embeddings": 10000000`)))
	if live := e.Stats().LiveBytes; live > 1<<16 {
		t.Errorf("the model takes %d bytes", live)
	}
	liveAfter := func(tokens int) (live int64) {
		m.ReleaseCache()
		for _, err := range m.Generate(t.Context(), strings.Repeat("a", tokens), models.GenerateOptions{MaxTokens: 2, IgnoreEnd: true}) {
			must(t, err)
			live = e.Stats().LiveBytes
		}
		return live
	}
	if short, long := liveAfter(5*512+8), liveAfter(50*512+8); long != short {
		t.Errorf("%d bytes are live after a text, and %d after one ten times as long", short, long)
	}
}

func TestAHeadThatEqualsTheEmbeddingIsTied(t *testing.T) {
	m := loadDecoder(t, enginetest.Open(t, "cpu"), edited(t, "qwen2", changeTensors(func(all tensors) {
		all["lm_head.weight"] = all["model.embed_tokens.weight"]
	})))
	if state := m.Model().State(); state["lm_head.weight"] != state["model.embed_tokens.weight"] {
		t.Error("they are two matrices")
	}
}

func TestAnAdapterIsFoundBesideTheWeightsOrAlone(t *testing.T) {
	e, c := enginetest.Open(t, "cpu"), readAnswers(t).decoder("adapter-lora")
	beside := edited(t, "mistral", withAdapter("lora"))
	for _, folder := range []string{beside, "testdata/adapters/lora"} {
		m := loadDecoder(t, e, folder)
		c.compare(t, m)
		must(t, m.Close())
	}
	for _, c := range []struct {
		model, adapter string
		want           error
	}{
		{beside, "testdata/adapters/lora", oa.ErrUnsupported},
		{"testdata/mistral", "testdata/llama", os.ErrNotExist},
		{edited(t, "mistral", withAdapter("lora"), remove("adapter_model.safetensors")), "", os.ErrNotExist},
	} {
		if _, err := models.LoadDecoder(t.Context(), e, c.model, models.WithAdapter(c.adapter)); !errors.Is(err, c.want) {
			t.Errorf("%s with %q: got %v, want %v", c.model, c.adapter, err, c.want)
		}
	}
}

func TestGenerationRulesAreAppliedOrRefused(t *testing.T) {
	e, a := enginetest.Open(t, "cpu"), readAnswers(t)
	old := edited(t, "llama", remove("generation_config.json"), config(`"repetition_penalty": 1.8`))
	a.decoder("repetition-penalty").compare(t, loadDecoder(t, e, old))

	ruled := edited(t, "llama", set("generation_config.json", `"repetition_penalty": 1.8, "num_beams": 4`))
	a.decoder("llama").compare(t, loadDecoder(t, e, ruled, models.WithoutGenerationRules()))

	m := loadDecoder(t, e, edited(t, "llama", set("generation_config.json", `"typical_p": 0.1, "do_sample": true, "temperature": 5`)))
	a.decoder("llama").compare(t, m)
	if err := generateError(t.Context(), m, "a", models.GenerateOptions{Temperature: 1}); !errors.Is(err, oa.ErrUnsupported) || !strings.Contains(err.Error(), "typical_p") {
		t.Errorf("sampling gave %v", err)
	}
}

func TestPackedExpertsStayQuantised(t *testing.T) {
	e := enginetest.Open(t, "cpu")
	m := loadDecoder(t, e, "testdata/mxfp4")
	if format := m.Model().State()["model.layers.0.mlp.experts.up_proj"].Format(); format != oa.FormatMXFP4 {
		t.Errorf("the experts are %v", format)
	}
	if err := m.Save(t.Context(), t.TempDir()); !errors.Is(err, oa.ErrUnsupported) {
		t.Errorf("saving gave %v", err)
	}
	packed := logitsOf(t, m, "the lava")
	must(t, nn.Unfreeze(m.Model()))
	if c := cosine(packed, logitsOf(t, m, "the lava")); !(c > 0.999) {
		t.Errorf("the logits have a cosine of %v to those of the decoded weights", c)
	}
}

func TestANarrowCacheRoundsAndNoMore(t *testing.T) {
	enginetest.Each(t, func(t *testing.T, e *oa.Engine) {
		wide, narrow := loadDecoder(t, e, "testdata/gemma2"), loadDecoder(t, e, "testdata/gemma2", models.WithCacheDType(oa.F16))
		if d := largestDifference(logitsOf(t, wide, "the lava cooled"), logitsOf(t, narrow, "the lava cooled")); !(d > 0 && d < 0.02) {
			t.Errorf("the logits differ by %g", d)
		}
		options := models.GenerateOptions{MaxTokens: 4, IgnoreEnd: true}
		if got, want := generate(t, narrow, "lava", options), generate(t, wide, "lava", options); !slices.Equal(got.ids, want.ids) {
			t.Errorf("drew %v, want %v", got.ids, want.ids)
		}
		if _, err := models.LoadDecoder(t.Context(), e, "testdata/gemma2", models.WithCacheDType(oa.I8)); !errors.Is(err, oa.ErrArgument) {
			t.Errorf("a cache of I8 gave %v", err)
		}
	})
}

// GGUF orders the rows of queries and keys otherwise than the adapter does.
func TestAnAdapterFitsTheSameModelInGGUF(t *testing.T) {
	m := loadDecoder(t, enginetest.Open(t, "cpu"), "testdata/gguf/mistral.gguf", models.WithAdapter("testdata/adapters/lora"), models.WithCacheDType(oa.F32))
	want := loadDecoder(t, m.Engine(), "testdata/adapters/lora")
	if d := largestDifference(logitsOf(t, m, "the lava cooled"), logitsOf(t, want, "the lava cooled")); !(d <= logitTolerance) {
		t.Errorf("the logits differ by %g", d)
	}
}
