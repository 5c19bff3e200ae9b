package models_test

import (
	"bytes"
	"context"
	"errors"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/scoria-ml/scoria/internal/enginetest"
	"github.com/scoria-ml/scoria/internal/system/systemtest"
	"github.com/scoria-ml/scoria/oa"
	"github.com/scoria-ml/scoria/oa/models"
)

const story = "Scoria is a dark volcanic rock, full of bubbles."

func quantized(t *testing.T, model, kind string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "out.gguf")
	must(t, models.Quantize(t.Context(), model, models.QuantizeOptions{Type: kind, Path: path}))
	return path
}

func TestAnF32FileGivesTheAnswersOfItsModel(t *testing.T) {
	e := enginetest.Open(t, "cpu")
	const yarn = `"rope_parameters": {"rope_type": "yarn", "rope_theta": 100, "factor": 4, "original_max_position_embeddings": 80`
	for _, c := range [][2]string{
		{"gpt2"}, {"llama"}, {"mixtral"}, {"qwen3"}, {"granite"}, {"granitemoe"}, {"phi3"},
		{"mistral", `"sliding_window": 9`},
		{"qwen3", yarn + `, "attention_factor": 1.5, "beta_fast": 8}`},
		{"gemma2", `"query_pre_attn_scalar": 8`},
		{"gemma3_text", `"query_pre_attn_scalar": 8, "rope_scaling": {"rope_type": "linear", "factor": 8}`},
		{"olmoe", `"clip_qkv": null`},
		{"gpt_oss", `"swiglu_limit": 7.0`},
		{"phi3", `"partial_rotary_factor": 0.5, "original_max_position_embeddings": 16, "rope_parameters":
			{"rope_type": "longrope", "rope_theta": 100, "short_factor": [1, 1.5], "long_factor": [2, 5]}`},
	} {
		t.Run(c[0], func(t *testing.T) {
			folder := edited(t, c[0], config(c[1]))
			path := quantized(t, folder, "f32")
			original, written := loadDecoder(t, e, folder), loadDecoder(t, e, path)
			for _, text := range []string{story, story[:9]} {
				if difference := largestDifference(logitsOf(t, original, text), logitsOf(t, written, text)); !(difference <= 1e-4) {
					t.Errorf("the logits differ by %g", difference)
				}
			}
			if !slices.Contains(written.Tokenizer().EndIDs(), 256) {
				t.Errorf("the end tokens are %v", written.Tokenizer().EndIDs())
			}
		})
	}
}

func TestWhatGGUFCannotExpressIsNotWritten(t *testing.T) {
	path := filepath.Join(t.TempDir(), "out.gguf")
	for _, c := range [][3]string{
		{"gemma2", "", "the Scale of model.layers.0.self_attn"},
		{"olmoe", "", "the Clip of"},
		{"gpt_oss", "", "swiglu_limit is 1"},
		{"qwen2", "", "head_dim"},
		{"qwen3_moe", "", "it would change"},
		{"llama", `"hidden_act": "relu"`, `hidden_act is "relu"`},
		{"gpt2", `"scale_attn_by_inverse_layer_idx": true`, "transformer.h.1.attn"},
	} {
		err := models.Quantize(t.Context(), edited(t, c[0], config(c[1])), models.QuantizeOptions{Type: "f16", Path: path})
		if !errors.Is(err, oa.ErrUnsupported) || !strings.Contains(err.Error(), c[2]) {
			t.Errorf("%s: got %v, want %q", c[0], err, c[2])
		}
	}
	if files := enginetest.Must(os.ReadDir(filepath.Dir(path))); len(files) > 0 {
		t.Errorf("%v is left", files)
	}
}

func TestQuantisingAtLoadEqualsQuantisingToAFile(t *testing.T) {
	e := enginetest.Open(t, "cpu")
	compare := func(model, kind string, tolerance float64) {
		atLoad := logitsOf(t, loadDecoder(t, e, model, models.WithQuantization(kind)), story)
		if difference := largestDifference(atLoad, logitsOf(t, loadDecoder(t, e, quantized(t, model, kind)), story)); !(difference <= tolerance) {
			t.Errorf("%s as %s: the logits differ by %g", model, kind, difference)
		}
	}
	for _, kind := range models.QuantizationTypes() {
		compare(ggufFixture("mixtral-quantised"), kind, 0)
	}
	// Rows of 16 fall back to F16, but those of the attention's output are one block.
	compare("testdata/granitemoe", "Q4_K", 1e-3)
	enginetest.Each(t, func(t *testing.T, e *oa.Engine) {
		state := loadDecoder(t, e, "testdata/granitemoe", models.WithQuantization("q4_k")).Model().State()
		if got := state["model.layers.0.self_attn.o_proj.weight"].Format(); got != oa.FormatQ5_0 {
			t.Errorf("the format is %v", got)
		}
	})
}

func TestPackedExpertsAreWrittenWithoutLoss(t *testing.T) {
	e, folder := enginetest.Open(t, "cpu"), edited(t, "mxfp4", config(`"swiglu_limit": 7`))
	path := quantized(t, folder, "mxfp4_moe")
	experts := func(model string) []float32 {
		return enginetest.Must(loadDecoder(t, e, model).Model().State()["model.layers.0.mlp.experts.up_proj"].ReadF32())
	}
	if !slices.Equal(experts(path), experts(folder)) {
		t.Error("the experts have changed")
	}
}

func TestAnAdapterFitsThePermutedRowsOfAFile(t *testing.T) {
	e := enginetest.Open(t, "cpu")
	adapter := models.WithAdapter("testdata/adapters/lora")
	want := logitsOf(t, loadDecoder(t, e, "testdata/mistral", adapter), story)
	got := logitsOf(t, loadDecoder(t, e, quantized(t, "testdata/mistral", "f32"), adapter), story)
	if difference := largestDifference(got, want); !(difference <= 1e-4) {
		t.Errorf("the logits differ by %g", difference)
	}
}

func TestAMixGivesSomeTensorsMoreBits(t *testing.T) {
	f := openGGUF(t, quantized(t, ggufFixture("mixtral-quantised"), "q4_k_m"))
	for name, want := range map[string]string{
		"token_embd.weight": "Q6_K", "blk.0.attn_v.weight": "Q4_K", "blk.1.attn_v.weight": "Q6_K", "blk.1.ffn_up_exps.weight": "Q4_K",
		"blk.0.ffn_down_exps.weight": "Q5_0", "blk.1.ffn_down_exps.weight": "Q8_0", "blk.0.ffn_gate_inp.weight": "F32", "output_norm.weight": "F32",
	} {
		if got := enginetest.Must(f.Info(name)).Format.String(); got != want {
			t.Errorf("%s is %s, want %s", name, got, want)
		}
	}
}

func TestQuantizeLosesNothingWhenItFails(t *testing.T) {
	folder := edited(t, "mistral")
	input, link := quantized(t, folder, "bf16"), filepath.Join(t.TempDir(), "link.gguf")
	if systemtest.MakesLinks(t) {
		must(t, os.Symlink(input, link))
	} else {
		must(t, os.Link(input, link))
	}
	notFinite := edited(t, "mistral", changeTensors(func(all tensors) { all["lm_head.weight"] = all["lm_head.weight"].Scale(math.Inf(1)) }))
	for _, c := range [][4]string{
		{input, "q8_0", input, "one of the model's own files"},
		{link, "q8_0", input, "one of the model's own files"},
		{folder, "q8_0", filepath.Join(folder, "model.safetensors"), "one of the model's own files"},
		{folder, "iq2_xs", input, `"iq2_xs" is`},
		{notFinite, "q8_0", input, `tensor "output.weight"`},
		{folder, "f32", input, "canceled"},
	} {
		ctx, cancel := context.WithCancel(t.Context())
		before := enginetest.Must(os.ReadFile(c[2]))
		options := models.QuantizeOptions{Type: c[1], Path: c[2], Progress: func(done, total int64) {
			if c[3] == "canceled" && 2*done > total {
				cancel()
			}
		}}
		if err := models.Quantize(ctx, c[0], options); err == nil || !strings.Contains(err.Error(), c[3]) {
			t.Errorf("got %v, want %q", err, c[3])
		}
		if cancel(); !bytes.Equal(before, enginetest.Must(os.ReadFile(c[2]))) {
			t.Errorf("%s has changed", c[2])
		}
	}
}

func TestPerplexityScoresTheSecondHalfOfEachChunk(t *testing.T) {
	m := loadDecoder(t, enginetest.Open(t, "cpu"), "testdata/qwen3")
	text := strings.Repeat(story, 14)
	const length = 301 // whose second half is read in two pieces
	var sum, count float64
	for start := 0; start+length <= len(text); start += length {
		chunk := text[start : start+length]
		ids, rows := m.Tokenizer().Encode(chunk), slices.Collect(slices.Chunk(logitsOf(t, m, chunk), m.VocabSize()))
		for i := length / 2; i < length-1; i++ {
			var total float64
			for _, logit := range rows[i] {
				total += math.Exp(float64(logit))
			}
			sum, count = sum+math.Log(total)-float64(rows[i][ids[i+1]]), count+1
		}
	}
	got := enginetest.Must(m.Perplexity(t.Context(), text, models.PerplexityOptions{Context: length}))
	if want := math.Exp(sum / count); !(math.Abs(got.Value/want-1) < 1e-4) || got.Tokens != 300 || !(got.Error > 0) {
		t.Errorf("got %+v, want %g", got, want)
	}
	for text, length := range map[string]int{"ab": 0, story: 321, "a text": -1} {
		if _, err := m.Perplexity(t.Context(), text, models.PerplexityOptions{Context: length}); !errors.Is(err, oa.ErrArgument) {
			t.Errorf("%q in chunks of %d: %v", text, length, err)
		}
	}
}
