package models_test

import (
	"errors"
	"maps"
	"slices"
	"testing"

	"github.com/scoria-ml/scoria/internal/enginetest"
	"github.com/scoria-ml/scoria/oa"
	"github.com/scoria-ml/scoria/oa/models"
	"github.com/scoria-ml/scoria/oa/nn"
	"github.com/scoria-ml/scoria/oa/optim"
)

func TestAProgramReplacesAProjectionTrainsItAndReloadsIt(t *testing.T) {
	const projection, prompt, answer = "lm_head", "lava", " rock"
	enginetest.Each(t, func(t *testing.T, e *oa.Engine) {
		e.SetRNGSeed(1)
		m := enginetest.Must(models.LoadDecoder(t.Context(), e, fixtures+"/mistral"))
		if _, text := generate(t, m, prompt, len(answer)); text == answer {
			t.Fatal("the model knows the answer already")
		}

		model := m.Model()
		must(t, nn.Replace(model, projection, enginetest.Must(nn.NewLoRA(nn.Find(model, projection).(*nn.Linear), 6, 12))))
		parameters := nn.Parameters(model)
		if got, want := slices.Sorted(maps.Keys(parameters)), []string{projection + ".lora_A.weight", projection + ".lora_B.weight"}; !slices.Equal(got, want) {
			t.Fatalf("the parameters are %v, want %v", got, want)
		}
		optimizer := enginetest.Must(optim.NewAdamW(parameters, optim.DefaultAdamW()))
		must(t, optimizer.SetRate(0.05))
		step := oa.Capture(func(in ...*oa.Matrix) ([]*oa.Matrix, error) {
			text, length := in[0], in[0].Size(1)
			logits := model.Forward(text, nn.Pass{}).Narrow(1, len(prompt)-1, length-1)
			loss := logits.CrossEntropy(text.Narrow(1, len(prompt), length))
			return nil, errors.Join(optimizer.ZeroGrad(), loss.Backward(), optimizer.Step())
		})
		defer step.Close()
		text := enginetest.Must(oa.FromSlice(e, []int{1, len(prompt + answer)}, m.Tokenizer().Encode(prompt+answer)))
		for range 30 {
			enginetest.Must(step.Run(t.Context(), text))
		}

		folder := t.TempDir()
		must(t, m.Save(t.Context(), folder))
		for name, decoder := range map[string]*models.Decoder{"trained": m, "reloaded": enginetest.Must(models.LoadDecoder(t.Context(), e, folder))} {
			if _, got := generate(t, decoder, prompt, len(answer)); got != answer {
				t.Errorf("the %s model answers %q, want %q", name, got, answer)
			}
		}
	})
}
