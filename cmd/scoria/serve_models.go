package main

import (
	"fmt"
	"slices"

	"github.com/scoria-ml/scoria/oa"
	"github.com/scoria-ml/scoria/oa/hub"
	"github.com/scoria-ml/scoria/oa/models"
	"github.com/spf13/cobra"
)

// servedModels are the flags that say which models to serve, and how to load them.
type servedModels struct {
	names               []string
	draft, chatTemplate string
	cacheBytes          int64
	hubOptions          func() []models.Option
	precision           func() ([]models.Option, error)
}

// The flags that only a language model uses.
var decoderFlags = []string{"cache-bytes", "draft", "chat-template"}

func (s *servedModels) addFlags(command *cobra.Command) {
	flags := command.Flags()
	flags.StringArrayVar(&s.names, "model", nil, aboutModel+". It is also the name in requests; repeat it to serve several")
	flags.Int64Var(&s.cacheBytes, "cache-bytes", 0, "the most memory for each language model's KV cache (default 2 GiB, or one whole context if that is more)")
	flags.StringVar(&s.draft, "draft", "", "the `NAME` of a small model with the same vocabulary, which guesses tokens ahead")
	flags.StringVar(&s.chatTemplate, "chat-template", "", "a Jinja `FILE` to use in place of the language models' own templates")
	s.hubOptions, s.precision = hubFlags(command), precisionFlags(command)
}

func (s *servedModels) load(command *cobra.Command, engine *oa.Engine, generations int) (map[string]models.Model, error) {
	for i, name := range s.names {
		if slices.Contains(s.names[:i], name) {
			return nil, fmt.Errorf("--model %s is given twice", name)
		}
	}
	options, err := s.options(command, engine, generations)
	if err != nil {
		return nil, err
	}
	loaded, generates := map[string]models.Model{}, false
	for _, name := range s.names {
		if loaded[name], err = models.Load(command.Context(), engine, name, options...); err != nil {
			return nil, err
		}
		if decoder, ok := loaded[name].(*models.Decoder); ok {
			generates = true
			warnOfPlacement(command, decoder)
		}
	}
	if i := slices.IndexFunc(decoderFlags, command.Flags().Changed); i >= 0 && !generates {
		return nil, fmt.Errorf("--%s applies to language models, and none is served", decoderFlags[i])
	}
	return loaded, nil
}

func (s *servedModels) options(command *cobra.Command, engine *oa.Engine, generations int) ([]models.Option, error) {
	precision, err := s.precision()
	if err != nil {
		return nil, err
	}
	template, err := readChatTemplate(s.chatTemplate)
	if err != nil {
		return nil, err
	}
	common := slices.Concat(precision, s.hubOptions(), []models.Option{models.WithMaxGenerations(generations)})
	options := slices.Concat(common, template)
	if command.Flags().Changed("cache-bytes") {
		if s.cacheBytes < 1 {
			return nil, fmt.Errorf("--cache-bytes must be at least 1, got %d", s.cacheBytes)
		}
		options = append(options, models.WithCacheBytes(s.cacheBytes))
	}
	if s.draft != "" { // --revision is the served models'
		draft, err := models.LoadDecoder(command.Context(), engine, s.draft, append(common, models.WithHub(hub.WithRevision("main")))...)
		if err != nil {
			return nil, fmt.Errorf("--draft: %w", err)
		}
		options = append(options, models.WithDraft(draft))
	}
	return options, nil
}
