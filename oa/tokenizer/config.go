package tokenizer

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
)

// config is tokenizer.json. Each component has the fields of all its types, and Type says which of them count.
type config struct {
	Version       string               `json:"version"`
	AddedTokens   []addedToken         `json:"added_tokens"`
	Normalizer    *normalizerConfig    `json:"normalizer"`
	PreTokenizer  *preTokenizerConfig  `json:"pre_tokenizer"`
	Model         *modelConfig         `json:"model"`
	PostProcessor *postProcessorConfig `json:"post_processor"`
	Decoder       *decoderConfig       `json:"decoder"`
	// Only as defaults for the settings beside the file.
	Truncation struct{ Direction string } `json:"truncation"`
	Padding    struct {
		Token string `json:"pad_token"`
	} `json:"padding"`
}

// span is a part of the file that is decoded later. Unlike a json.RawMessage it is no copy.
type span []byte

func (s *span) UnmarshalJSON(text []byte) error {
	*s = text
	return nil
}

type modelConfig struct {
	Type         string  `json:"type"`
	Vocab        span    `json:"vocab"`
	Merges       span    `json:"merges"`
	Unknown      *string `json:"unk_token"`
	UnknownID    *int32  `json:"unk_id"`
	Prefix       string  `json:"continuing_subword_prefix"`
	Suffix       string  `json:"end_of_word_suffix"`
	MaxWordRunes *int    `json:"max_input_chars_per_word"`
	Dropout      float64 `json:"dropout"`
	FuseUnknown  bool    `json:"fuse_unk"`
	ByteFallback bool    `json:"byte_fallback"`
	IgnoreMerges bool    `json:"ignore_merges"`
}

type unsupportedError string

func (e unsupportedError) Error() string { return string(e) + " is not supported" }
func (unsupportedError) Unwrap() error   { return errors.ErrUnsupported }

func unsupported(format string, args ...any) error {
	return unsupportedError(fmt.Sprintf(format, args...))
}

// orElse returns the value of an optional field.
func orElse[T any](field *T, absent T) T {
	if field == nil {
		return absent
	}
	return *field
}

// buildAll builds the members of a Sequence, in order.
func buildAll[C, T any](members []C, build func(C) ([]T, error)) ([]T, error) {
	var all []T
	for _, member := range members {
		built, err := build(member)
		if err != nil {
			return nil, err
		}
		all = append(all, built...)
	}
	return all, nil
}

func parse(data []byte) (*Tokenizer, error) {
	c, err := decodeConfig(data)
	if err != nil {
		return nil, err
	}
	return c.build()
}

func decodeConfig(data []byte) (*config, error) {
	var c config
	if err := json.Unmarshal(bytes.TrimPrefix(data, []byte("\uFEFF")), &c); err != nil {
		return nil, fmt.Errorf("the file is damaged or is not a tokenizer.json: %w", err)
	}
	if c.Model == nil {
		return nil, errors.New(`the file is not a tokenizer.json: it has no "model"`)
	}
	if c.Version != "" && c.Version != "1.0" {
		return nil, unsupported("version %q", c.Version)
	}
	return &c, nil
}

func (c *config) build() (*Tokenizer, error) {
	t := &Tokenizer{recipe: recipe{normalizers: c.Normalizer.steps(), preTokenizers: c.PreTokenizer.steps()}}
	err := t.setModel(c.Model, c.PreTokenizer)
	if err != nil {
		return nil, err
	}
	if err := t.setNormalizers(); err != nil {
		return nil, err
	}
	if t.firstMark, err = firstMark(c.PreTokenizer.steps(), len(t.normalizers) > 0); err != nil {
		return nil, err
	}
	if t.decoder, err = c.Decoder.build(); err != nil {
		return nil, err
	}
	if t.frame, err = c.PostProcessor.build(); err != nil {
		return nil, err
	}
	if t.pair, err = c.PostProcessor.buildPair(); err != nil {
		return nil, err
	}
	t.trimming = c.PostProcessor.trimming()
	if err := t.setTokens(c.AddedTokens); err != nil {
		return nil, err
	}
	for _, id := range slices.Concat(t.frame.before, t.frame.after, t.pair.special()) {
		if _, present := t.Token(id); !present {
			return nil, fmt.Errorf("the post_processor adds id %d, which is not in the vocabulary", id)
		}
	}
	return t, nil
}

// setModel builds the pre-tokenizer too, which decides whether the model works on bytes.
func (t *Tokenizer) setModel(c *modelConfig, pre *preTokenizerConfig) error {
	kind := c.kind()
	if kind != "BPE" && kind != "WordPiece" && kind != "Unigram" {
		return unsupported("model %q", kind)
	}
	steps := pre.steps()
	var err error
	if t.splitters, err = buildAll(steps, (*preTokenizerConfig).build); err != nil {
		return err
	}
	byteLevel := slices.IndexFunc(steps, func(step *preTokenizerConfig) bool { return step.Type == "ByteLevel" })
	if byteLevel >= 0 && byteLevel < len(steps)-1 {
		return unsupported("pre_tokenizer %q after ByteLevel", steps[byteLevel+1].Type)
	}
	switch {
	case kind != "BPE" && byteLevel >= 0:
		return unsupported("%s with the ByteLevel pre_tokenizer", kind)
	case kind == "Unigram":
		return t.setUnigram(c)
	}
	t.vocab = make(map[string]int32, bytes.Count(c.Vocab, []byte(":"))) // growing it would double the garbage
	if err := json.Unmarshal(c.Vocab, &t.vocab); err != nil || len(t.vocab) == 0 {
		return errors.New("the model's vocab must map tokens to 32-bit ids")
	}
	if kind == "WordPiece" {
		t.model, err = newWordPiece(c, t.vocab)
		return err
	}
	t.model, err = newBPE(c, t.vocab, byteLevel >= 0)
	if byteLevel < 0 && !c.IgnoreMerges {
		t.splitters = append(t.splitters, splitAtMarks(t.vocab))
	}
	return err
}

// kind returns the model's type, which older files leave out.
func (c *modelConfig) kind() string {
	switch {
	case c.Type != "":
		return c.Type
	case c.Merges != nil:
		return "BPE"
	case c.MaxWordRunes != nil:
		return "WordPiece"
	case bytes.HasPrefix(c.Vocab, []byte("[")):
		return "Unigram"
	}
	return "WordLevel"
}
