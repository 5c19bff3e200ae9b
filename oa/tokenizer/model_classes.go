package tokenizer

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

// class is one of transformers' tokenizer classes. Most take only the vocabulary and the merges from tokenizer.json, and
// build their own steps from the settings. The zero value takes the file as it is.
type class struct {
	layout  layout
	tokens  map[string]string // the default special tokens
	frame   framing
	rebuild func(c *config, s *modelSettings, named namedTokens)
}

// layout is the kind of vocabulary that a class is made for.
type layout uint8

const (
	ofWordPieces layout = iota
	ofBytes
	ofCharacters
	ofScores // Unigram
)

// framing says where the special tokens around a text come from.
type framing uint8

const (
	fromFile      framing = iota
	clsAndSep             // and token types tell the texts of a pair apart
	twoSeparators         // between the texts of a pair
	bosAndEOS             // as add_bos_token and add_eos_token say
	alwaysBosAndEOS
)

const (
	plainClass = "TokenizersBackend"
	endOfFile  = "<|endoftext|>"
)

var (
	bertClass = class{ofWordPieces, map[string]string{
		"unk_token": "[UNK]", "sep_token": "[SEP]", "pad_token": "[PAD]", "cls_token": "[CLS]", "mask_token": "[MASK]",
	}, clsAndSep, rebuildBert}

	robertaTokens = map[string]string{
		"bos_token": "<s>", "eos_token": "</s>", "unk_token": "<unk>", "sep_token": "</s>", "pad_token": "<pad>", "cls_token": "<s>", "mask_token": "<mask>",
	}

	classes = map[string]class{
		plainClass: {}, "PreTrainedTokenizer": {}, "PythonBackend": {}, "BloomTokenizer": {}, "CLIPTokenizer": clipClass,

		"BertTokenizer": bertClass, "ConvBertTokenizer": bertClass, "ElectraTokenizer": bertClass,
		"DistilBertTokenizer": {ofWordPieces, bertClass.tokens, clsAndSep, rebuildDistilBert},
		"MPNetTokenizer": {ofWordPieces, map[string]string{
			"bos_token": "<s>", "eos_token": "</s>", "unk_token": "[UNK]", "sep_token": "</s>", "pad_token": "<pad>", "cls_token": "<s>", "mask_token": "<mask>",
		}, twoSeparators, rebuildMPNet},
		"RobertaTokenizer":    {ofBytes, robertaTokens, twoSeparators, rebuildGPT2},
		"XLMRobertaTokenizer": {ofScores, robertaTokens, twoSeparators, rebuildXLMR},
		"CamembertTokenizer":  {ofScores, robertaTokens, twoSeparators, rebuildCamembert},
		"GPT2Tokenizer":       {ofBytes, map[string]string{"bos_token": endOfFile, "eos_token": endOfFile, "unk_token": endOfFile}, fromFile, rebuildGPT2},
		"GPTNeoXTokenizer": {ofBytes, map[string]string{
			"bos_token": endOfFile, "eos_token": endOfFile, "unk_token": endOfFile, "pad_token": "<|padding|>",
		}, bosAndEOS, rebuildNeoX},
		"Qwen2Tokenizer": {ofBytes, map[string]string{"eos_token": endOfFile, "unk_token": endOfFile, "pad_token": endOfFile}, fromFile, rebuildQwen},
		"LlamaTokenizer": {ofCharacters, map[string]string{"bos_token": "<s>", "eos_token": "</s>", "unk_token": "<unk>"}, fromFile, rebuildLlama},
		"CodeLlamaTokenizer": {ofCharacters, map[string]string{
			"bos_token": "<s>", "eos_token": "</s>", "unk_token": "<unk>",
			"prefix_token": "▁<PRE>", "middle_token": "▁<MID>", "suffix_token": "▁<SUF>", "eot_token": "▁<EOT>",
		}, bosAndEOS, rebuildCodeLlama},
		"GemmaTokenizer": {ofCharacters, map[string]string{
			"bos_token": "<bos>", "eos_token": "<eos>", "unk_token": "<unk>", "pad_token": "<pad>", "mask_token": "<mask>",
		}, fromFile, rebuildGemma},
	}

	// classOfModel is the class that transformers registers for a model_type.
	classOfModel = map[string]string{
		"bert": "BertTokenizer", "roberta": "RobertaTokenizer", "gpt2": "GPT2Tokenizer", "olmoe": "GPTNeoXTokenizer",
		"distilbert": "BertTokenizer", "mpnet": "MPNetTokenizer", "modernbert": plainClass,
		"xlm-roberta": "XLMRobertaTokenizer", "camembert": "CamembertTokenizer", "clip": "CLIPTokenizer", "clip_text_model": "CLIPTokenizer",
		"qwen2": "Qwen2Tokenizer", "qwen3": "Qwen2Tokenizer", "qwen3_moe": "Qwen2Tokenizer",
		"gemma2": "GemmaTokenizer", "gemma3": "GemmaTokenizer", "gemma3_text": "GemmaTokenizer",
		"granite": plainClass, "granitemoe": plainClass, "mistral": plainClass, "mixtral": plainClass, "phi3": plainClass,
	}
)

func (m *modelFiles) class(declared string) (class, error) {
	var model struct {
		Type  string `json:"model_type"`
		Class string `json:"tokenizer_class"`
	}
	if err := m.decodeOptional("config.json", &model); err != nil {
		return class{}, err
	}
	name := strings.TrimSuffix(cmp.Or(declared, model.Class, classOfModel[model.Type], plainClass), "Fast")
	if classOfModel[model.Type] == plainClass || model.Type == "qwen2" { // these overrule the settings
		name = classOfModel[model.Type]
	}
	found, known := classes[name]
	if !known {
		return found, fmt.Errorf("%s: %w", settingsFile, unsupported("tokenizer_class %q", name))
	}
	if found.layout != m.config.layout() { // its steps would make nonsense of this vocabulary
		return class{}, nil
	}
	return found, nil
}

func (c *config) layout() layout {
	switch {
	case c.Model.kind() == "Unigram":
		return ofScores
	case c.Model.kind() != "BPE":
		return ofWordPieces
	case slices.ContainsFunc(c.PreTokenizer.steps(), func(step *preTokenizerConfig) bool { return step.Type == "ByteLevel" }):
		return ofBytes
	}
	return ofCharacters
}

// plainModel drops all of the model's settings.
func (c *config) plainModel() *modelConfig {
	c.Model = &modelConfig{Type: c.Model.kind(), Vocab: c.Model.Vocab, Merges: c.Model.Merges}
	return c.Model
}

func rebuildBert(c *config, s *modelSettings, named namedTokens) {
	model := c.plainModel()
	model.Unknown, model.Prefix = new(named.content("unk_token")), "##"
	c.Normalizer = &normalizerConfig{
		Type: "BertNormalizer", CleanText: true, SpaceChinese: bool(orElse(s.SpaceChinese, true)),
		StripAccents: (*bool)(s.StripAccents), Lowercase: bool(orElse(s.Lowercase, true)),
	}
	c.PreTokenizer, c.Decoder = &preTokenizerConfig{Type: "BertPreTokenizer"}, &decoderConfig{Type: "WordPiece", Prefix: "##", Cleanup: true}
	c.PostProcessor = nil
}

func rebuildDistilBert(c *config, s *modelSettings, named namedTokens) {
	if rebuildBert(c, s, named); s.InputNames == nil {
		s.InputNames = []string{}
	}
}

func rebuildMPNet(c *config, s *modelSettings, named namedTokens) {
	rebuildBert(c, s, named)
	named.stripBeforeMask()
}

func rebuildCamembert(c *config, s *modelSettings, named namedTokens) {
	rebuildXLMR(c, s, named)
	named.stripBeforeMask()
}

// rebuildXLMR keeps only the precompiled one of the file's normalizers.
func rebuildXLMR(c *config, s *modelSettings, _ namedTokens) {
	c.Model.ByteFallback = false
	steps := c.Normalizer.steps()
	c.Normalizer = nil
	if i := slices.IndexFunc(steps, func(step *normalizerConfig) bool { return step.Type == "Precompiled" }); i >= 0 {
		c.Normalizer = steps[i]
	}
	marks := metaspaceConfig{Mark: spaceMark, AddPrefixSpace: (*bool)(s.AddPrefixSpace)}
	c.PreTokenizer = &preTokenizerConfig{Type: "Sequence", Members: []*preTokenizerConfig{
		{Type: "WhitespaceSplit"}, {Type: "Metaspace", metaspaceConfig: marks},
	}}
	c.Decoder = &decoderConfig{Type: "Metaspace", metaspaceConfig: marks}
}

// rebuildGPT2 keeps a file's own splitting, such as SmolLM2's at digits. transformers 5 drops it, though the model was
// trained with it.
func rebuildGPT2(c *config, s *modelSettings, _ namedTokens) {
	steps := c.PreTokenizer.steps()
	bytes := steps[len(steps)-1]
	bytes.AddPrefixSpace, c.Decoder = (*bool)(s.AddPrefixSpace), &decoderConfig{Type: "ByteLevel"}
	if len(steps) == 1 {
		c.plainModel()
		c.Normalizer, bytes.UseRegex = nil, nil
	}
}

func rebuildNeoX(c *config, s *modelSettings, named namedTokens) {
	rebuildGPT2(c, s, named)
	c.Normalizer = &normalizerConfig{Type: "NFC"}
}

func rebuildQwen(c *config, s *modelSettings, _ namedTokens) {
	c.plainModel()
	c.Normalizer, c.Decoder = &normalizerConfig{Type: "NFC"}, &decoderConfig{Type: "ByteLevel"}
	c.PreTokenizer = &preTokenizerConfig{Type: "Sequence", Members: []*preTokenizerConfig{
		{Type: "Split", Pattern: patternConfig{Regex: qwenPattern}},
		{Type: "ByteLevel", UseRegex: new(false), metaspaceConfig: metaspaceConfig{AddPrefixSpace: (*bool)(s.AddPrefixSpace)}},
	}}
}

func rebuildLlama(c *config, s *modelSettings, _ namedTokens) {
	model := c.plainModel()
	model.FuseUnknown, model.ByteFallback = true, true
	marks := metaspaceConfig{Mark: spaceMark, PrependScheme: markFirst, AddPrefixSpace: (*bool)(s.AddPrefixSpace), Split: new(false)}
	if s.Legacy {
		marks.PrependScheme = markAlways
	}
	c.Normalizer, c.PreTokenizer = nil, &preTokenizerConfig{Type: "Metaspace", metaspaceConfig: marks}
	c.Decoder = marksToSpaces(marks.scheme() != markNever)
}

func rebuildCodeLlama(c *config, s *modelSettings, named namedTokens) {
	s.Legacy, s.AddBOS = false, new(orElse(s.AddBOS, true))
	rebuildLlama(c, s, named)
	c.Model.Unknown, c.Decoder = new(named.content("unk_token")), marksToSpaces(true)
}

func rebuildGemma(c *config, _ *modelSettings, named namedTokens) {
	model := c.plainModel()
	model.Unknown, model.FuseUnknown, model.ByteFallback = new(named.content("unk_token")), true, true
	c.Normalizer, c.PreTokenizer, c.Decoder = spacesToMarks(), nil, marksToSpaces(false)
}
