package models

import (
	"cmp"
	"fmt"
	"math"
	"path"
	"slices"
	"strings"

	"github.com/scoria-ml/scoria/internal/pyjson"
	"github.com/scoria-ml/scoria/oa"
	"github.com/scoria-ml/scoria/oa/models/internal/layer"
)

// sentenceSettings is what sentence-transformers does before and after a network.
type sentenceSettings struct {
	maxTokens int
	lowerCase bool
	modes     []string // of pooling; their results lie side by side
	normalise bool
}

// poolers reduce hidden states [texts, length, width] to [texts, 1, width].
var poolers = map[string]layer.Func{
	"cls":                  func(x *oa.Matrix) *oa.Matrix { return x.Narrow(1, 0, 1) },
	"max":                  func(x *oa.Matrix) *oa.Matrix { return x.Max(1) },
	"mean":                 func(x *oa.Matrix) *oa.Matrix { return x.Mean(1) },
	"mean_sqrt_len_tokens": func(x *oa.Matrix) *oa.Matrix { return x.Sum(1).DivScalar(math.Sqrt(float64(x.Size(1)))) },
	"lasttoken":            func(x *oa.Matrix) *oa.Matrix { return x.Narrow(1, x.Size(1)-1, x.Size(1)) },
}

// oldPoolingFlags name the modes in older files, in the order of their results.
var oldPoolingFlags = []struct{ flag, mode string }{
	{"cls_token", "cls"}, {"max_tokens", "max"}, {"mean_tokens", "mean"}, {"mean_sqrt_len_tokens", "mean_sqrt_len_tokens"},
	{"weightedmean_tokens", "weightedmean"}, {"lasttoken", "lasttoken"},
}

func (s sentenceSettings) pool(hidden *oa.Matrix) (*oa.Matrix, error) {
	pooled := make([]*oa.Matrix, len(s.modes))
	for i, mode := range s.modes {
		pooled[i] = poolers[mode](hidden).Squeeze(1)
	}
	x, err := oa.Concat(pooled, 1)
	if err != nil || !s.normalise {
		return x, err
	}
	return oa.Div(x, x.Mul(x).Sum(1).Sqrt().ClampMin(1e-12))
}

// sentenceSettings gives a plain BERT the mean of its tokens, as sentence-transformers does.
func (s *source) sentenceSettings(positions int) (sentenceSettings, error) {
	settings := sentenceSettings{modes: []string{"mean"}}
	if err := s.readModules(&settings); err != nil {
		return settings, err
	}
	var files struct {
		MaxTokens      float64 `json:"max_seq_length"`
		LowerCase      bool    `json:"do_lower_case"`
		DefaultPrompt  string  `json:"default_prompt_name"`
		KeptDimensions int     `json:"truncate_dim"`
	}
	var tokenizer struct {
		MaxTokens float64 `json:"model_max_length"` // 1e30 stands for no limit
	}
	const extras = "config_sentence_transformers.json"
	if err := cmp.Or(s.decodeOptional("sentence_bert_config.json", &files), s.decodeOptional(extras, &files),
		s.decodeOptional("tokenizer_config.json", &tokenizer)); err != nil {
		return settings, err
	}
	limit := min(cmp.Or(files.MaxTokens, tokenizer.MaxTokens, math.MaxInt32), float64(positions))
	switch {
	case files.DefaultPrompt != "":
		return settings, fmt.Errorf("%s: default_prompt_name %q is %w", extras, files.DefaultPrompt, oa.ErrUnsupported)
	case files.KeptDimensions != 0:
		return settings, fmt.Errorf("%s: truncate_dim %d is %w", extras, files.KeptDimensions, oa.ErrUnsupported)
	case limit < 1:
		return settings, fmt.Errorf("max_seq_length or model_max_length must be positive, got %v", limit)
	}
	settings.maxTokens, settings.lowerCase = int(limit), files.LowerCase
	return settings, nil
}

func (s *source) readModules(settings *sentenceSettings) error {
	var modules []struct{ Path, Type string }
	if err := s.decodeOptional("modules.json", &modules); err != nil {
		return err
	}
	order := []string{"Transformer", "Pooling", "Normalize"}
	for i, module := range modules {
		// Versions differ in the packages between the library's name and the class's.
		if i >= len(order) || !strings.HasPrefix(module.Type, "sentence_transformers.") || path.Ext(module.Type) != "."+order[i] {
			return fmt.Errorf("modules.json: module %d, %q, is %w: the modules must be %s, in that order",
				i, module.Type, oa.ErrUnsupported, strings.Join(order, ", "))
		}
	}
	if len(modules) < 2 {
		return nil
	}
	var err error
	settings.modes, err = s.poolingModes(path.Join(modules[1].Path, "config.json"))
	settings.normalise = len(modules) == 3
	return err
}

func (s *source) poolingModes(file string) ([]string, error) {
	var current struct {
		Modes pyjson.OneOrMany[string] `json:"pooling_mode"`
	}
	var old map[string]any
	if err := cmp.Or(s.decode(file, &current), s.decode(file, &old)); err != nil {
		return nil, err
	}
	modes := []string(current.Modes)
	for _, known := range oldPoolingFlags {
		if current.Modes == nil && old["pooling_mode_"+known.flag] == true {
			modes = append(modes, known.mode)
		}
	}
	if i := slices.IndexFunc(modes, func(mode string) bool { return poolers[mode] == nil }); i >= 0 {
		return nil, fmt.Errorf("%s: pooling_mode %q is %w", file, modes[i], oa.ErrUnsupported)
	}
	if len(modes) == 0 {
		return []string{"mean"}, nil
	}
	return modes, nil
}
