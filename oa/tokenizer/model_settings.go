package tokenizer

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/scoria-ml/scoria/internal/pyjson"
)

// modelSettings are the keys of tokenizer_config.json, other than tokens, that bear on ids, offsets or decoding.
// transformers reads the rest only for padded batches or chats, or not at all.
type modelSettings struct {
	Class string `json:"tokenizer_class"`

	// For the classes that build their own steps.
	Lowercase      *pyjson.Flag `json:"do_lower_case"`
	StripAccents   *pyjson.Flag `json:"strip_accents"`
	SpaceChinese   *pyjson.Flag `json:"tokenize_chinese_chars"`
	AddPrefixSpace *pyjson.Flag `json:"add_prefix_space"`
	TrimOffsets    *pyjson.Flag `json:"trim_offsets"`
	Legacy         pyjson.Flag  `json:"legacy"`

	AddBOS         *pyjson.Flag  `json:"add_bos_token"`
	AddEOS         *pyjson.Flag  `json:"add_eos_token"`
	SplitSpecial   pyjson.Flag   `json:"split_special_tokens"`
	MaxLength      *pyjson.Limit `json:"model_max_length"`
	OlderMaxLength *pyjson.Limit `json:"max_len"`
	TruncationSide string        `json:"truncation_side"`
	CleanSpaces    pyjson.Flag   `json:"clean_up_tokenization_spaces"`
	InputNames     []string      `json:"model_input_names"`
	ChatTemplate   chatTemplate  `json:"chat_template"`

	// Refused.
	CleanBPE      pyjson.Flag `json:"clean_up_tokenization_spaces_for_bpe_even_though_it_will_corrupt_output"`
	FixMistral    pyjson.Flag `json:"fix_mistral_regex"`
	OtherFiles    []any       `json:"fast_tokenizer_files"`
	InitArguments []any       `json:"init_inputs"`
}

// chatTemplate is a string, or those named default and tool_use in a list or an object.
type chatTemplate struct{ usual, tools string }

func (c *chatTemplate) UnmarshalJSON(text []byte) error {
	var list []struct{ Name, Template string }
	byName := map[string]string{}
	if json.Unmarshal(text, &list) != nil && json.Unmarshal(text, &byName) != nil {
		return json.Unmarshal(text, &c.usual)
	}
	for _, one := range list {
		byName[one.Name] = one.Template
	}
	*c = chatTemplate{byName["default"], byName["tool_use"]}
	return nil
}

func (s *modelSettings) maxLength() pyjson.Limit {
	return orElse(cmp.Or(s.MaxLength, s.OlderMaxLength), pyjson.NoLimit)
}

func (s *modelSettings) check(c *config) error {
	fixed := slices.ContainsFunc(c.PreTokenizer.steps(), func(step *preTokenizerConfig) bool { return step.Pattern.Regex == tekkenPattern })
	var err error
	switch {
	case s.maxLength() < 1:
		err = fmt.Errorf("model_max_length must be positive, got %d", s.maxLength())
	case !slices.Contains([]string{"", "left", "right"}, s.TruncationSide):
		err = fmt.Errorf("truncation_side must be left or right, got %q", s.TruncationSide)
	case bool(s.CleanBPE && s.CleanSpaces) && c.Model.kind() == "BPE":
		err = unsupported("clean_up_tokenization_spaces_for_bpe_even_though_it_will_corrupt_output")
	case bool(s.FixMistral) && !fixed:
		err = unsupported("fix_mistral_regex, for a tokenizer.json without the fixed pattern,")
	case len(s.OtherFiles) > 0:
		err = unsupported("fast_tokenizer_files")
	case len(s.InitArguments) > 0:
		err = unsupported("init_inputs")
	default:
		return nil
	}
	return fmt.Errorf("%s: %w", settingsFile, err)
}

func (s *modelSettings) applyTo(t *Tokenizer, c *config, class class, named namedTokens) {
	ids := func(key string, wanted pyjson.Flag) []int32 {
		if id, present := t.ID(named.content(key)); present && bool(wanted) {
			return []int32{id}
		}
		return nil
	}
	switch {
	case class.frame == clsAndSep:
		t.frame = frame{ids("cls_token", true), ids("sep_token", true)}
		t.pair = t.frame.bertPair()
	case class.frame == twoSeparators && class.layout == ofScores || class.frame == alwaysBosAndEOS:
		t.frame = frame{ids("bos_token", true), ids("eos_token", true)}
		t.pair, t.trimming = t.frame.robertaPair(), trimming{}
	case class.frame == twoSeparators:
		t.frame = frame{ids("cls_token", true), ids("sep_token", true)}
		t.pair, t.trimming = t.frame.robertaPair(), trimming{bool(orElse(s.TrimOffsets, true)), bool(orElse(s.AddPrefixSpace, false))}
	case class.frame == bosAndEOS || s.AddBOS != nil || s.AddEOS != nil:
		t.frame = frame{ids("bos_token", orElse(s.AddBOS, false)), ids("eos_token", orElse(s.AddEOS, false))}
		t.pair, t.trimming = t.frame.doubledPair(), trimming{}
	}
	t.rawAdded.splitSpecial, t.normalizedAdded.splitSpecial = bool(s.SplitSpecial), bool(s.SplitSpecial)
	t.settings = settings{
		ends:         ids("eos_token", true),
		truncateLeft: strings.EqualFold(cmp.Or(s.TruncationSide, c.Truncation.Direction), "left"),
		withoutTypes: !slices.Contains(s.InputNames, "token_type_ids") && (s.InputNames != nil || class.frame != clsAndSep),
		cleanSpaces:  bool(s.CleanSpaces) && c.Model.kind() != "BPE",
		chatTemplate: s.ChatTemplate.usual,
		toolTemplate: s.ChatTemplate.tools,
		named:        named.spellings(),
		trimsText:    c.Decoder != nil && c.Decoder.endsWords,
	}
	for _, id := range ids("bos_token", true) {
		t.settings.begin = new(uint32(id))
	}
	for _, id := range ids("pad_token", true) {
		t.settings.pad = new(uint32(id))
	}
	if limit := s.maxLength(); limit < pyjson.NoLimit {
		t.settings.maxLength = int(limit)
	}
}
