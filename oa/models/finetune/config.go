package finetune

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/scoria-ml/scoria/internal/runfolder"
	"github.com/scoria-ml/scoria/oa"
)

const (
	maxSteps = 1 << 24 // which F32 counts exactly
	// Validation has this value until the examples have been counted.
	undecided = -1
)

// config is all that decides a run, beside its data. A checkpoint stores it, and its JSON names are those of the flags.
// Steps and Rate are zero until the data and the model have given their defaults.
type config struct {
	Model        string  `json:"model"`
	Revision     string  `json:"revision"`
	DataFormat   string  `json:"format"`
	TextColumn   string  `json:"text-column"`
	LabelColumn  string  `json:"label-column"`
	ChatTemplate string  `json:"chat-template"`
	Context      int     `json:"context"`
	Validation   float64 `json:"validation"`
	Full         bool    `json:"full"`
	Rank         int     `json:"rank"`
	Alpha        float64 `json:"alpha"`
	Targets      string  `json:"targets"`
	Quantize     string  `json:"quantize"`
	Precision    string  `json:"precision"`
	Steps        int     `json:"steps"`
	Rate         float64 `json:"rate"`
	Batch        int     `json:"batch"`
	Accumulate   int     `json:"accumulate"`
	PassTokens   int     `json:"pass-tokens"`
	NoPacking    bool    `json:"no-packing"`
	Recompute    bool    `json:"recompute"`
	Seed         uint64  `json:"seed"`

	Date    string `json:"date"`           // of the start, which some chat templates write
	Tokens  string `json:"tokens-sha256"`  // of the examples as the model reads them
	Weights string `json:"weights-sha256"` // of a sample of the model's
}

type manifest = runfolder.Manifest[config]

func (config) Format() runfolder.Format {
	return runfolder.Format{Name: "scoria-finetune", Version: 1, Writer: "scoria finetune"}
}

func refuse(format string, args ...any) error {
	err := fmt.Errorf(format, args...)
	if errors.Is(err, oa.ErrArgument) {
		return err
	}
	return fmt.Errorf("%w: %w", oa.ErrArgument, err)
}

// configOf starts from the defaults, or from the settings of the run that is resumed.
func configOf(o Options, resumed manifest) (config, error) {
	c := resumed.Config
	if resumed.Step == 0 {
		c = config{
			Validation: undecided, Rank: 16, Alpha: 32, Precision: "bf16", Batch: 8, Accumulate: 1, PassTokens: 512, Seed: 1,
			Date: time.Now().UTC().Format(time.DateOnly),
		}
	}
	model, err := lasting(o.Model)
	if err != nil {
		return c, err
	}
	c.Model, c.Steps, c.Rate = cmp.Or(model, c.Model), cmp.Or(o.Steps, c.Steps), cmp.Or(o.Rate, c.Rate)
	c.PassTokens, c.Recompute = cmp.Or(o.PassTokens, c.PassTokens), o.Recompute || c.Recompute
	if o.Epochs != 0 {
		c.Steps = 0
	}
	c.Revision = cmp.Or(o.Revision, c.Revision) // like Model, it is checked by the weights
	changes := cmp.Or(
		take("format", &c.DataFormat, strings.ToLower(o.Format)), take("text-column", &c.TextColumn, o.TextColumn),
		take("label-column", &c.LabelColumn, o.LabelColumn), take("chat-template", &c.ChatTemplate, o.ChatTemplate),
		take("context", &c.Context, o.Context), take("full", &c.Full, o.Full), take("rank", &c.Rank, o.Rank),
		take("alpha", &c.Alpha, o.Alpha), take("targets", &c.Targets, joinTargets(o.Targets)),
		take("quantize", &c.Quantize, strings.ToLower(o.Quantize)), take("precision", &c.Precision, strings.ToLower(o.Precision)),
		take("batch", &c.Batch, o.Batch), take("accumulate", &c.Accumulate, o.Accumulate),
		take("no-packing", &c.NoPacking, o.NoPacking), take("seed", &c.Seed, o.Seed),
	)
	if o.Validation != nil {
		changes = cmp.Or(changes, set("validation", &c.Validation, *o.Validation))
	}
	if changes != nil && resumed.Step > 0 {
		return c, refuse("the checkpoint in %s has %w: leave the setting out", o.Resume, changes)
	}
	return c, cmp.Or(o.check(c), c.Check())
}

// set describes the change that it makes, if any.
func set[T comparable](name string, field *T, value T) (change error) {
	if *field != value {
		change = fmt.Errorf("%s %.40q, not %.40q", name, fmt.Sprint(*field), fmt.Sprint(value))
	}
	*field = value
	return change
}

// take is set for a value that is zero unless it was given.
func take[T comparable](name string, field *T, given T) error {
	return set(name, field, cmp.Or(given, *field))
}

// lasting returns a name of the model that holds in any working directory.
func lasting(model string) (string, error) {
	for _, path := range []string{model, model[:max(strings.LastIndex(model, ":"), 0)]} { // a folder may have a GGUF file's tag
		if _, err := os.Stat(path); err == nil {
			whole, err := filepath.Abs(path)
			return whole + model[len(path):], err
		}
	}
	return model, nil
}

func joinTargets(targets []string) string {
	names := strings.FieldsFunc(strings.Join(targets, ","), func(r rune) bool { return r == ',' || r == ' ' })
	slices.Sort(names)
	return strings.Join(slices.Compact(names), ",")
}

func (o Options) check(c config) error {
	switch {
	case o.Resume == "" && (o.Model == "" || o.Data == "" || o.Out == ""):
		return refuse("a new run needs a model, data, and a folder to save in")
	case o.Steps != 0 && o.Epochs != 0:
		return refuse("steps and epochs exclude each other")
	case !(o.Epochs >= 0 && o.Epochs <= maxSteps):
		return refuse("epochs must be positive and at most %d, got %v", maxSteps, o.Epochs)
	case o.Validation != nil && !(*o.Validation >= 0 && *o.Validation < 1):
		return refuse("validation must lie in [0, 1), got %v", *o.Validation)
	case o.SaveEvery < 0:
		return refuse("save-every must not be negative, got %d", o.SaveEvery)
	case c.Full && (o.Rank != 0 || o.Alpha != 0 || len(o.Targets) > 0):
		return refuse("rank, alpha and targets are those of LoRA, which full training does not use")
	}
	return nil
}

// Check returns an error that names the first setting with a meaningless value.
func (c config) Check() error {
	for _, size := range []struct {
		name               string
		value, least, most int
	}{
		{"context", c.Context, 0, 1 << 24}, {"rank", c.Rank, 1, 1 << 12}, {"steps", c.Steps, 0, maxSteps},
		{"batch", c.Batch, 1, 1 << 15}, {"accumulate", c.Accumulate, 1, 1 << 15}, {"pass-tokens", c.PassTokens, 1, 1 << 15},
	} {
		if size.value < size.least || size.value > size.most {
			return refuse("%s must lie in 1..%d, got %d", size.name, size.most, size.value)
		}
	}
	switch {
	case !(c.Rate >= 0 && c.Rate < 1e30):
		return refuse("rate must be positive and finite, got %v", c.Rate)
	case !(c.Alpha > 0 && c.Alpha < 1e30):
		return refuse("alpha must be positive and finite, got %v", c.Alpha)
	case c.Precision != "bf16" && c.Precision != "f32":
		return refuse("precision must be bf16 or f32, got %.40q", c.Precision)
	case !slices.Contains([]string{"", formatJSON, formatText, formatCSV}, c.DataFormat):
		return refuse("format must be jsonl, text or csv, got %.40q", c.DataFormat)
	case c.Full && c.Quantize != "":
		return refuse("full training needs the weights in F32, so they cannot be quantised")
	case !utf8.ValidString(c.Model + c.Revision + c.TextColumn + c.LabelColumn + c.ChatTemplate + c.Targets):
		return errors.New("a name or the chat template is not UTF-8, and so could not be saved")
	}
	return nil
}
