package models_test

import (
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"math"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/scoria-ml/scoria/internal/enginetest"
	"github.com/scoria-ml/scoria/oa"
	"github.com/scoria-ml/scoria/oa/gguf"
	"github.com/scoria-ml/scoria/oa/models"
)

func ggufFixture(name string) string { return filepath.Join("testdata/gguf", name+".gguf") }

func openGGUF(t *testing.T, path string) *gguf.File {
	f := enginetest.Must(gguf.Open(path))
	t.Cleanup(func() { f.Close() })
	return f
}

// changedGGUF copies a fixture with other metadata, where nil removes a key, and with some tensors renamed or removed.
func changedGGUF(t *testing.T, fixture string, changes map[string]any, renames ...string) string {
	f, path := openGGUF(t, ggufFixture(fixture)), filepath.Join(t.TempDir(), "changed.gguf")
	metadata := f.Metadata()
	maps.Copy(metadata, changes)
	maps.DeleteFunc(metadata, func(_ string, value any) bool { return value == nil })
	var tensors []gguf.Tensor
	for _, name := range f.Names() {
		info := enginetest.Must(f.Info(name))
		if info.Name = strings.NewReplacer(renames...).Replace(name); info.Name != "" {
			tensors = append(tensors, gguf.Tensor{Info: info, Write: func(w io.Writer) error {
				_, err := io.Copy(w, enginetest.Must(f.Data(name)))
				return err
			}})
		}
	}
	must(t, gguf.Write(path, metadata, tensors))
	return path
}

func TestSameAnswersAsLlamaCpp(t *testing.T) {
	for line := range bytes.Lines(enginetest.Must(os.ReadFile("testdata/gguf/answers.jsonl"))) {
		var want struct {
			File, Prompt, Text string
			Logits             []float32
			Context            int
			Perplexity         float64
		}
		must(t, json.Unmarshal(line, &want))
		// llama.cpp takes GELU from a table of F16, and rounds the activations of quantised products to 8 bits.
		tolerance, options := 0.01, []models.Option{models.WithCacheDType(oa.F32)}
		if want.Perplexity > 0 {
			tolerance, options = 0.2, nil
		}
		// The families are run on Vulkan elsewhere, so there one file stands for F16 and two for the other formats.
		r := recorded{Name: want.File, Model: want.File, CPUOnly: want.Perplexity == 0 && want.File != "granitemoe.gguf"}
		r.run(t, func(t *testing.T, e *oa.Engine, _ string) {
			m := loadDecoder(t, e, filepath.Join("testdata/gguf", want.File), options...)
			got := logitsOf(t, m, want.Prompt)
			if difference := largestDifference(got[len(got)-len(want.Logits):], want.Logits); !(difference <= tolerance) {
				t.Errorf("the logits differ by %g", difference)
			}
			if want.Perplexity > 0 {
				p := enginetest.Must(m.Perplexity(t.Context(), want.Text, models.PerplexityOptions{Context: want.Context}))
				if !(math.Abs(p.Value/want.Perplexity-1) <= 0.015) || p.Tokens != 4*31 {
					t.Errorf("got %+v, want %g", p, want.Perplexity)
				}
			}
		})
	}
}

func TestSpecialTokensAndTheTemplateComeFromTheFile(t *testing.T) {
	e := enginetest.Open(t, "cpu")
	m := loadDecoder(t, e, ggufFixture("llama"))
	if m.Tokenizer().ChatTemplate() != "{{ messages }}" || m.ContextLength() != 320 {
		t.Errorf("the template is %q and the context %d", m.Tokenizer().ChatTemplate(), m.ContextLength())
	}
	for token, err := range m.Generate(t.Context(), "", models.GenerateOptions{MaxTokens: 1}) {
		must(t, err)
		ending := loadDecoder(t, e, changedGGUF(t, "llama", map[string]any{"tokenizer.ggml.eot_token_id": uint32(token.ID)}))
		for token, err := range ending.Generate(t.Context(), "", models.GenerateOptions{MaxTokens: 2}) {
			if must(t, err); token.Stop != models.StopEnd {
				t.Errorf("the end of a turn gives %+v", token)
			}
		}
	}
}

func TestEachGGUFKeyIsAppliedHarmlessOrRefused(t *testing.T) {
	e := enginetest.Open(t, "cpu")
	const applied, harmless, text = "applied", "harmless", "Scoria is a dark volcanic rock"
	for _, c := range []struct {
		fixture, key string
		value        any
		want         string // or the error
	}{
		{"mistral", "llama.attention.sliding_window", uint32(4), applied},
		{"mistral", "llama.rope.scaling.type", "none", applied},
		{"llama", "llama.rope.scaling.factor", float32(2), applied},
		{"qwen2", "qwen2.rope.scale_linear", float32(2), applied},
		{"qwen2", "qwen2.rope.scaling.attn_factor", float32(2), applied},
		{"qwen3", "qwen3.rope.scaling.yarn_truncate", false, applied},
		{"phi3", "phi3.attention.sliding_window", uint32(4), applied},
		{"gemma2", "gemma2.attention.sliding_window_pattern", uint32(1), applied},
		{"gemma3_text", "gemma3.final_logit_softcapping", float32(2), applied},
		{"llama", "llama.attention.head_count", []int32{4, 4}, harmless},
		{"llama", "llama.attention.max_alibi_bias", float32(0), harmless},
		{"llama", "llama.author's_note", "none", harmless},
		{"llama", "llama.attention.head_count", []int32{4, 2}, `"llama.attention.head_count" with the value "[4 2]" is`},
		{"llama", "llama.attention.max_alibi_bias", float32(8), "max_alibi_bias"},
		{"llama", "llama.attention.causal", false, "causal"},
		{"llama", "llama.logit_scale", float32(2), "logit_scale"},
		{"llama", "llama.rope.dimension_count", uint32(4), "dimension_count"},
		{"llama", "llama.rope.scaling.type", "spiral", "spiral"},
		{"llama", "llama.rope.freq_base", float32(math.NaN()), "llama.rope.freq_base must be a finite number"},
		{"llama", "llama.block_count", nil, "lacks llama.block_count"},
		{"llama", "llama.block_count", uint32(1), "beyond the 1 layers"},
		{"llama", "llama.block_count", uint32(3), `lack tensor "blk.2.`},
		{"llama", "llama.block_count", uint64(1 << 40), "must be an integer from 1"},
		{"llama", "llama.feed_forward_length", uint32(25), `tensor "blk.0.ffn_gate.weight" has the`},
		{"llama", "general.architecture", "mamba", `"mamba" is`},
		{"llama", "general.type", "adapter", "adapter"},
		{"llama", "prism.hadamard.version", uint32(1), "hadamard"},
		{"llama", "tokenizer.ggml.model", "rwkv", "rwkv"},
		{"llama", "tokenizer.ggml.tokens", "a", "tokenizer.ggml.tokens must be of type []string"},
		{"granite", "granite.rope.scaling.finetuned", false, "finetuned"},
		{"granitemoe", "granitemoe.expert_shared_feed_forward_length", uint32(8), "expert_shared"},
		{"mixtral", "llama.expert_gating_func", uint32(2), "expert_gating_func"},
	} {
		m, err := models.LoadDecoder(t.Context(), e, changedGGUF(t, c.fixture, map[string]any{c.key: c.value}))
		got := harmless
		if err != nil {
			got = err.Error()
		} else if !slices.Equal(logitsOf(t, m, text), logitsOf(t, loadDecoder(t, e, ggufFixture(c.fixture)), text)) {
			got = applied
		}
		if m.Close(); !strings.Contains(got, c.want) {
			t.Errorf("%s of %v: got %q, want %q", c.key, c.value, got, c.want)
		}
	}
	for _, other := range []string{"blk.0.attn_gate.weight", "blk.0.attn_q_norm.weight"} {
		_, err := models.LoadDecoder(t.Context(), e, changedGGUF(t, "llama", nil, "rope_freqs.weight", other))
		if !errors.Is(err, oa.ErrUnsupported) || !strings.Contains(err.Error(), other) {
			t.Errorf("an added %s: %v", other, err)
		}
	}
}

func TestATagChoosesAmongGGUFFiles(t *testing.T) {
	e, folder := enginetest.Open(t, "cpu"), t.TempDir()
	add := func(name string, context uint32, more map[string]any, renames ...string) {
		changes := map[string]any{"qwen2.context_length": context}
		maps.Copy(changes, more)
		must(t, os.Rename(changedGGUF(t, "qwen2", changes, renames...), filepath.Join(folder, name)))
	}
	add("tiny-Q2_K.gguf", 1, nil)
	add("mmproj-F16.gguf", 9, nil)
	if m := loadDecoder(t, e, folder); m.ContextLength() != 1 {
		t.Error("the only model of a folder was not chosen")
	}
	add("tiny-Q2_K_L.gguf", 2, nil)
	add("tiny-UD-Q2_K.gguf", 3, nil)
	add("tiny.bf16.gguf", 4, nil)
	names := openGGUF(t, ggufFixture("qwen2")).Names()
	for part, name := range []string{"tiny-F16-00001-of-00002.gguf", "tiny-F16-00002-of-00002.gguf"} {
		var removed []string
		for _, other := range [][]string{names[5:], names[:5]}[part] {
			removed = append(removed, other, "")
		}
		add(name, 5, map[string]any{"split.no": uint16(part), "split.count": uint16(2), "split.tensors.count": int32(len(names))}, removed...)
	}
	for tag, want := range map[string]int{"q2_k": 1, "Q2_K_L": 2, "UD-Q2_K": 3, "BF16": 4, "tiny.bf16.gguf": 4, "F16": 5} {
		if got := loadDecoder(t, e, folder+":"+tag).ContextLength(); got != want {
			t.Errorf("%s chose file %d, want %d", tag, got, want)
		}
	}
	for name, want := range map[string]error{folder: oa.ErrArgument, folder + ":Q8_0": fs.ErrNotExist} {
		if _, err := models.LoadDecoder(t.Context(), e, name); !errors.Is(err, want) || !strings.Contains(err.Error(), "tiny-Q2_K_L.gguf") {
			t.Errorf("%s: %v", name, err)
		}
	}
	if _, err := models.LoadDecoder(t.Context(), e, "absent.gguf"); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("an absent file: %v", err)
	}
}

func TestATagDownloadsOneFileAndThenWorksOffline(t *testing.T) {
	commit, data := strings.Repeat("a", 40), enginetest.Must(os.ReadFile(ggufFixture("qwen2")))
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch {
		case r.URL.Path == "/api/models/owner/tiny/revision/main":
			fmt.Fprintf(w, `{"sha": %q, "siblings": [{"rfilename": "tiny-Q8_0.gguf"}, {"rfilename": "small/tiny-Q4_K_M.gguf"}]}`, commit)
		case strings.HasSuffix(r.URL.Path, "/small/tiny-Q4_K_M.gguf"):
			w.Header().Set("X-Repo-Commit", commit)
			w.Header().Set("ETag", fmt.Sprintf(`"%x"`, sha256.Sum256(data)))
			http.ServeContent(w, r, "", time.Time{}, bytes.NewReader(data))
		default:
			t.Errorf("%s was asked for", r.URL.Path)
			http.NotFound(w, r)
		}
	}))
	defer server.Close()
	e, home := enginetest.Open(t, "cpu"), t.TempDir()
	for name, value := range map[string]string{"HF_ENDPOINT": server.URL, "HF_HOME": home, "HF_HUB_CACHE": home} {
		t.Setenv(name, value)
	}
	for _, offline := range []string{"0", "1"} {
		if t.Setenv("HF_HUB_OFFLINE", offline); loadDecoder(t, e, "owner/tiny:Q4_K_M").VocabSize() != 257 {
			t.Error("another model was loaded")
		}
	}
}

func FuzzGGUFModel(f *testing.F) {
	e, path := enginetest.Open(f, "cpu"), filepath.Join(f.TempDir(), "fuzzed.gguf")
	for _, name := range []string{"phi3", "gpt_oss"} {
		f.Add(name, uint16(0), []byte("G"))
	}
	f.Fuzz(func(t *testing.T, name string, at uint16, patch []byte) {
		data, err := os.ReadFile(ggufFixture(filepath.Base(name)))
		if err != nil {
			return
		}
		copy(data[int(at)%8192:], patch)
		must(t, os.WriteFile(path, data, 0o600))
		if m, err := models.LoadDecoder(t.Context(), e, path); err == nil {
			defer m.Close()
			logits, err := m.Logits(t.Context(), []int32{0})
			must(t, err)
			logits.Close()
		}
	})
}
