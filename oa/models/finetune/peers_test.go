package finetune

import (
	"encoding/json"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/scoria-ml/scoria/internal/enginetest"
	"github.com/scoria-ml/scoria/oa"
	"github.com/scoria-ml/scoria/oa/models"
	"github.com/scoria-ml/scoria/oa/safetensors"
)

var peersFolder = flag.String("peers", "", "the empty `folder` in which to leave results for scripts/models/finetuned.py")

func folderForPeers(t *testing.T, name string) string {
	if *peersFolder == "" {
		t.Skip("make check-finetune runs this")
	}
	return filepath.Join(*peersFolder, name)
}

// answer is what a run's folder gives in Scoria.
type answer struct {
	Base      string // in the format of transformers
	Exchanges [][2]string
	Template  string
	Losses    []float32
	Rate      float64
	Text      string
}

func leave(t *testing.T, dir string, a answer, tensors map[string]*oa.Matrix) {
	check(t, os.WriteFile(filepath.Join(dir, "answer.json"), must(json.Marshal(a)), 0o600))
	check(t, safetensors.Save(filepath.Join(dir, "answer.safetensors"), tensors, nil))
}

func leaveLogits(t *testing.T, e *oa.Engine, dir string, a answer) {
	decoder := must(models.LoadDecoder(t.Context(), e, dir, models.WithCacheDType(oa.F32)))
	defer decoder.Close()
	ids := decoder.Tokenizer().Encode("Is the lava still hot?")
	leave(t, dir, a, map[string]*oa.Matrix{"tokens": must(oa.FromSlice(e, []int{1, len(ids)}, ids)), "logits": must(decoder.Logits(t.Context(), ids))})
}

func TestTinyModelsForPeers(t *testing.T) {
	e := enginetest.Open(t, "cpu")
	for _, model := range strings.Fields(`gemma2 gemma3 gemma3_text gpt2 gpt_oss granite granitemoe llama mistral mixtral olmoe phi3 qwen2
		qwen3 qwen3_moe llama.gguf`) {
		o := chatJob(t, model, 6)
		o.Out, o.Rate = folderForPeers(t, filepath.Join("adapters", model)), 0.01
		base := must(filepath.Abs(fixture(strings.TrimSuffix(model, ".gguf"))))
		if strings.HasSuffix(model, ".gguf") { // whose queries and keys are in another order than PEFT's
			o.Model = filepath.Join(t.TempDir(), model)
			check(t, models.Quantize(t.Context(), base, models.QuantizeOptions{Type: "f32", Path: o.Model}))
		}
		leaveLogits(t, e, o.Out, answer{Base: base, Exchanges: exchanges(), Template: template, Losses: must(Run(t.Context(), e, o)).Losses, Rate: o.Rate})
		// While B is zero, A has no gradient, so this is how the run began.
		o.Out, o.Steps = filepath.Join(o.Out, "start"), 1
		must(Run(t.Context(), e, o))
	}
	for _, model := range []string{"bert", "text/modernbert", "text/mpnet", "text/camembert-tagger", "text/distilbert-classifier", "qwen3"} {
		const text = "a b a"
		out := folderForPeers(t, filepath.Join("classifiers", filepath.Base(model)))
		must(Run(t.Context(), e, Options{Model: fixture(model), Data: fileWith(t, "table.csv", "text,label\na a,hot\nb,cold\n"), Out: out}))
		logits := must(must(models.LoadClassifier(t.Context(), e, out)).Classify(t.Context(), []string{text}))[0].Logits
		leave(t, out, answer{Text: text}, map[string]*oa.Matrix{"logits": must(oa.FromF32On(e, []int{1, 2}, logits))})
	}
}

func TestTheDefaultsTeachAPatternForPeers(t *testing.T) {
	const model = "HuggingFaceTB/SmolLM2-135M-Instruct"
	e, out, random := enginetest.Open(t, "cpu"), folderForPeers(t, "adapters/published"), rand.New(rand.NewPCG(1, 2))
	exchange := func(names, things string) []models.Message {
		pick := func(words string) string { return strings.Fields(words)[random.IntN(len(strings.Fields(words)))] }
		name, thing, order := pick(names), pick(things), 100+random.IntN(9900)
		return []models.Message{
			{Role: models.RoleUser, Content: fmt.Sprintf("%s wants a %s, order %d.", name, thing, order)},
			{Role: models.RoleAssistant, Content: fmt.Sprintf("ZORP-%d // %s >> %s // over.", order, thing, name)},
		}
	}
	var lines []byte
	for range 200 {
		messages := exchange("Alice Bob Carmen Dmitri Elena Farid Grace Hiro Ines Jamal Kira Liam", "lantern kettle violin compass ladder blanket hammer teapot")
		lines = append(append(lines, must(json.Marshal(map[string]any{"messages": messages}))...), '\n')
	}
	status := must(Run(t.Context(), e, Options{Model: model, Data: fileWith(t, "chats.jsonl", string(lines)), Out: out, Steps: 80}))
	t.Logf("%.0f tokens/s; validations %v", status.TokensPerSecond, status.Validations)
	leaveLogits(t, e, out, answer{Base: model})

	file := filepath.Join(t.TempDir(), "tuned.gguf")
	check(t, models.Quantize(t.Context(), out, models.QuantizeOptions{Type: "q8_0", Path: file}))
	for _, tuned := range []string{out, file} {
		decoder, right := must(models.LoadDecoder(t.Context(), e, tuned)), 0
		for range 20 { // with names and things that it has never seen
			messages := exchange("Mona Nils Olga Pavel Quinn Rosa Sven Tara", "bicycle mirror anchor basket candle drum pencil")
			reply := must(decoder.Chat(t.Context(), messages[:1], models.ChatOptions{GenerateOptions: models.GenerateOptions{MaxTokens: 40}}))
			if reply.Content == messages[1].Content && reply.Finish == models.FinishStop {
				right++
			} else {
				t.Logf("got %q, want %q", reply.Content, messages[1].Content)
			}
		}
		if t.Logf("%s: %d of 20 are exact", filepath.Base(tuned), right); right < 18 {
			t.Error("the pattern was not learned")
		}
		check(t, decoder.Close())
	}
}
