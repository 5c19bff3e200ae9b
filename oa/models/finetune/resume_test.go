package finetune

import (
	"bytes"
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/scoria-ml/scoria/internal/enginetest"
	"github.com/scoria-ml/scoria/internal/runfolder"
	"github.com/scoria-ml/scoria/oa"
)

// stoppedAt ends a run's context after that step.
func stoppedAt(t *testing.T, e *oa.Engine, o Options, step int) {
	t.Helper()
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	o.Progress = func(s Status) {
		if s.Step == step {
			cancel()
		}
	}
	if status, err := Run(ctx, e, o); !errors.Is(err, context.Canceled) || status.Step != step || status.Saved != step {
		t.Fatalf("got %+v, %v", status, err)
	}
}

func TestResumingGivesTheSameBits(t *testing.T) {
	e := enginetest.Open(t, "cpu")
	straight := chatJob(t, "llama", 12)
	straight.Batch, straight.Validation, straight.Precision = 2, new(0.2), ""
	stopped := straight
	stopped.Out, straight.SaveEvery = t.TempDir(), 5
	must(Run(t.Context(), e, straight))
	stoppedAt(t, e, stopped, 3)
	stoppedAt(t, e, Options{Resume: stopped.Out}, 10)
	if status := must(Run(t.Context(), e, Options{Resume: stopped.Out})); len(status.Validations) != 3 {
		t.Errorf("the validations are %v", status.Validations)
	}
	for _, entry := range must(os.ReadDir(straight.Out)) {
		if !bytes.Equal(must(os.ReadFile(filepath.Join(stopped.Out, entry.Name()))), must(os.ReadFile(filepath.Join(straight.Out, entry.Name())))) {
			t.Errorf("%s differs", entry.Name())
		}
	}
}

func TestAResumedRunRefusesAnotherJob(t *testing.T) {
	e, o := enginetest.Open(t, "cpu"), chatJob(t, "llama", 2)
	must(Run(t.Context(), e, o))
	for cause, change := range map[string]Options{
		`rank "2", not "4"`:         {Rank: 4},
		`validation "0", not "0.5"`: {Validation: new(0.5)},
		"chat-template":             {ChatTemplate: "x" + template},
		"is not the data":           {Data: fileWith(t, "other.jsonl", strings.Replace(chatLines(), "hot", "hat", 1))},
		"does not have the weights": {Model: fixture("mistral")},
		"has already done 2":        {Steps: 1},
	} {
		change.Resume = o.Out
		_, err := Run(t.Context(), e, change)
		expectError(t, err, cause)
	}
	o.Resume, o.Data = o.Out, fileWith(t, "moved.jsonl", "\ufeff"+strings.ReplaceAll(chatLines(), "\n", "\r\n"))
	must(Run(t.Context(), e, o))
}

func TestNoOtherModelIsReplaced(t *testing.T) {
	e, o := enginetest.Open(t, "cpu"), chatJob(t, "llama", 1)
	for _, name := range []string{"adapter_config.json", "config.json", "model.safetensors", "tokenizer.json", "loss.png", "checkpoint.json"} {
		path := fileWith(t, name, "{}")
		o.Out = filepath.Dir(path)
		_, err := Run(t.Context(), e, o)
		if expectError(t, err, name); len(must(os.ReadDir(o.Out))) != 1 || string(must(os.ReadFile(path))) != "{}" {
			t.Errorf("the folder of %s has changed", name)
		}
	}
	o.Out = filepath.Dir(o.Data)
	o.Progress = func(Status) {
		_, err := Run(t.Context(), e, Options{Model: o.Model, Data: o.Data, Out: o.Out})
		expectError(t, err, "another run is training")
	}
	must(Run(t.Context(), e, o))
	_, err := Run(t.Context(), e, o)
	expectError(t, err, "another run's checkpoint")
}

func TestADivergedModelIsNeverSaved(t *testing.T) {
	e, o := enginetest.Open(t, "cpu"), chatJob(t, "llama", 2)
	o.Full, o.Rank, o.Alpha = true, 0, 0
	must(Run(t.Context(), e, o))
	before := lossOfAnswers(t, e, o.Out)
	for _, rate := range []float64{30, 1e29} {
		status, err := Run(t.Context(), e, Options{Resume: o.Out, Steps: 5, Rate: rate, SaveEvery: 1})
		if !errors.Is(err, ErrDiverged) || status.Saved != 2 || must(runfolder.Open[config](o.Out)).Step != 2 || lossOfAnswers(t, e, o.Out) != before {
			t.Errorf("at a rate of %v: got %+v, %v", rate, status, err)
		}
	}
}

func TestMeaninglessOptionsAreRefused(t *testing.T) {
	e := enginetest.Open(t, "cpu")
	for cause, change := range map[string]func(*Options){
		"needs a model":          func(o *Options) { o.Model = "" },
		"rank must":              func(o *Options) { o.Rank = -1 },
		"rate must":              func(o *Options) { o.Rate = -1 },
		"exclude each other":     func(o *Options) { o.Epochs = 2 },
		"validation must":        func(o *Options) { o.Validation = new(1.0) },
		"leaves none":            func(o *Options) { o.Validation = new(0.99) },
		"precision must":         func(o *Options) { o.Precision = "f16" },
		"those of LoRA":          func(o *Options) { o.Full = true },
		`"lm_head" is none`:      func(o *Options) { o.Targets = []string{"q_proj", "lm_head"} },
		"the model reads 320":    func(o *Options) { o.Context = 321 },
		"has no chat template":   func(o *Options) { o.ChatTemplate = "" },
		"has an adapter":         func(o *Options) { o.Model = adapterBeside(t) },
		"came from GGUF":         func(o *Options) { o.Model, o.Full, o.Rank, o.Alpha = fixture("gguf/llama.gguf"), true, 0, 0 },
		"nothing to learn with":  func(o *Options) { o.Context = 3 },
		"label-column do not ap": func(o *Options) { o.LabelColumn = "class" },
	} {
		o := chatJob(t, "llama", 1)
		change(&o)
		_, err := Run(t.Context(), e, o)
		if expectError(t, err, cause); must(filepath.Glob(o.Out)) != nil {
			t.Errorf("%s: the folder was left", cause)
		}
	}
	_, err := Run(t.Context(), nil, chatJob(t, "llama", 1))
	expectError(t, err, "finetune.Run")
}

func adapterBeside(t *testing.T) string {
	dir := t.TempDir()
	check(t, errors.Join(os.CopyFS(dir, os.DirFS(fixture("mistral"))), os.CopyFS(dir, os.DirFS(fixture("adapters/lora")))))
	return dir
}

// The checkpoint in testdata was written by version 1 of the format, and must never be made again.
func TestVersion1StillResumes(t *testing.T) {
	e, o := enginetest.Open(t, "cpu"), chatJob(t, "llama", 4)
	o.Targets, o.Batch, o.Validation = []string{"layers.1.self_attn.v_proj"}, 2, new(0.2)
	resumed := must(Run(t.Context(), e, Options{Resume: "testdata/version1", Model: o.Model, Data: o.Data, Out: t.TempDir()}))
	expectLosses(t, "resumed", resumed, must(Run(t.Context(), e, o)), 1e-5)
}
