package main

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"os"
	"strings"

	"github.com/scoria-ml/scoria/cmd/internal/train"
	"github.com/scoria-ml/scoria/oa"
	"github.com/scoria-ml/scoria/oa/hub"
	"github.com/scoria-ml/scoria/oa/models"
	"github.com/spf13/cobra"
)

// drawingFlags are those that generate and chat share.
type drawingFlags struct {
	model, schema, draft string
	minP, penalty        float32
	sampling             train.Sampling
	openEngine           func(...oa.Option) (*oa.Engine, error)
	hubOptions           func() []models.Option
	quantize             *string
}

func (o *drawingFlags) add(command *cobra.Command) {
	defaults, flags := train.DefaultSampling(), command.Flags()
	flags.Float32Var(&o.sampling.Temperature, "temperature", defaults.Temperature, "divides the logits; 0 takes the likeliest token")
	flags.IntVar(&o.sampling.TopK, "top-k", defaults.TopK, "draw from only this many of the likeliest tokens; 0 keeps all")
	flags.Float32Var(&o.sampling.TopP, "top-p", defaults.TopP, "draw from the fewest tokens that hold this much probability")
	flags.Float32Var(&o.minP, "min-p", 0, "drop tokens whose probability is under this share of the likeliest one's")
	flags.Float32Var(&o.penalty, "repetition-penalty", 0, "shrinks the logits of tokens seen before; 1 is none, and 0 the model's own")
	flags.StringVar(&o.draft, "draft", "", "the `NAME` of a small model with the same vocabulary, which guesses tokens ahead")
	flags.Uint64Var(&o.sampling.Seed, "seed", defaults.Seed, "the same seed draws the same text")
	flags.StringVar(&o.schema, "schema", "", "write JSON that fits the JSON Schema in this `FILE`")
	o.openEngine, o.hubOptions, o.quantize = deviceFlag(command), hubFlags(command), quantizeFlag(command)
}

func (o *drawingFlags) check() error {
	switch s := o.sampling; {
	case o.model == "":
		return errors.New("name a model with --model")
	case s.Tokens < 0:
		return fmt.Errorf("--max-tokens must be at least 0, got %d", s.Tokens)
	case !(s.Temperature >= 0 && s.Temperature <= math.MaxFloat32):
		return fmt.Errorf("--temperature must be finite and at least 0, got %v", s.Temperature)
	case s.TopK < 0:
		return fmt.Errorf("--top-k must be at least 0, got %d", s.TopK)
	case !(s.TopP >= 0 && s.TopP <= 1):
		return fmt.Errorf("--top-p must lie in [0, 1], got %v", s.TopP)
	case !(o.minP >= 0 && o.minP <= 1):
		return fmt.Errorf("--min-p must lie in [0, 1], got %v", o.minP)
	case o.penalty != 0 && !(o.penalty >= 1e-3 && o.penalty <= 1e3):
		return fmt.Errorf("--repetition-penalty must be 0 or lie in [0.001, 1000], got %v", o.penalty)
	}
	return nil
}

func (o *drawingFlags) options() (models.GenerateOptions, error) {
	s := o.sampling
	// --top-p 0 keeps one token, where the library's zero value keeps all.
	options := models.GenerateOptions{MaxTokens: s.Tokens, Temperature: s.Temperature, TopK: s.TopK, TopP: cmp.Or(s.TopP, 1e-30), Seed: s.Seed}
	options.MinP, options.RepetitionPenalty = o.minP, o.penalty
	if o.schema == "" {
		return options, nil
	}
	schema, err := readText(o.schema, os.Stdin)
	if err == nil {
		options.Format, err = models.JSONSchema([]byte(schema))
	}
	if err != nil {
		return options, fmt.Errorf("--schema: %w", err)
	}
	return options, nil
}

// withDecoder loads the model for the time of use.
func (o *drawingFlags) withDecoder(command *cobra.Command, options []models.Option, use func(*models.Decoder) error) error {
	engine, err := o.openEngine()
	if err != nil {
		return err
	}
	defer engine.Close()
	if o.draft != "" { // --revision is the other model's
		draft, err := models.LoadDecoder(command.Context(), engine, o.draft, append(o.hubOptions(), models.WithHub(hub.WithRevision("main")))...)
		if err != nil {
			return fmt.Errorf("--draft: %w", err)
		}
		options = append(options, models.WithDraft(draft))
	}
	options = append(append(options, o.hubOptions()...), models.WithQuantization(*o.quantize))
	decoder, err := models.LoadDecoder(command.Context(), engine, o.model, options...)
	if err != nil {
		return err
	}
	warnOfPlacement(command, decoder)
	return use(decoder)
}

// readChatTemplate gives no option for the empty path.
func readChatTemplate(path string) ([]models.Option, error) {
	source, err := chatTemplateIn(path)
	if source == "" {
		return nil, err
	}
	return []models.Option{models.WithChatTemplate(source)}, nil
}

func chatTemplateIn(path string) (string, error) {
	if path == "" {
		return "", nil
	}
	source, err := readText(path, os.Stdin)
	if err == nil && strings.TrimSpace(source) == "" {
		err = fmt.Errorf("%s is empty", path)
	}
	if err != nil {
		return "", fmt.Errorf("--chat-template: %w", err)
	}
	// Jinja drops a last line break, and so has reading.
	return source + "\n", nil
}
