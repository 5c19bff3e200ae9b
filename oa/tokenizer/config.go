package tokenizer

import (
	"bytes"
	"cmp"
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
}

type modelConfig struct {
	Type         string          `json:"type"`
	Vocab        json.RawMessage `json:"vocab"`
	Merges       json.RawMessage `json:"merges"`
	Unknown      *string         `json:"unk_token"`
	Prefix       string          `json:"continuing_subword_prefix"`
	Suffix       string          `json:"end_of_word_suffix"`
	MaxWordRunes *int            `json:"max_input_chars_per_word"`
	Dropout      float64         `json:"dropout"`
	FuseUnknown  bool            `json:"fuse_unk"`
	ByteFallback bool            `json:"byte_fallback"`
	IgnoreMerges bool            `json:"ignore_merges"`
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
	t := &Tokenizer{}
	err := t.setModel(c.Model, c.PreTokenizer)
	if err != nil {
		return nil, err
	}
	if t.normalizers, err = c.Normalizer.build(); err != nil {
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
	if err := t.setTokens(c.AddedTokens); err != nil {
		return nil, err
	}
	for _, id := range slices.Concat(t.frame.before, t.frame.after) {
		if _, present := t.Token(id); !present {
			return nil, fmt.Errorf("the post_processor adds id %d, which is not in the vocabulary", id)
		}
	}
	return t, nil
}

// setModel builds the pre-tokenizer too, which decides whether the model works on bytes.
func (t *Tokenizer) setModel(c *modelConfig, pre *preTokenizerConfig) error {
	kind := c.kind()
	if kind != "BPE" && kind != "WordPiece" {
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
	t.vocab = make(map[string]int32, bytes.Count(c.Vocab, []byte(":"))) // growing it would double the garbage
	if err := json.Unmarshal(c.Vocab, &t.vocab); err != nil || len(t.vocab) == 0 {
		return errors.New("the model's vocab must map tokens to 32-bit ids")
	}
	switch {
	case kind == "BPE":
		t.model, err = newBPE(c, t.vocab, byteLevel >= 0)
	case byteLevel >= 0:
		return unsupported("WordPiece with the ByteLevel pre_tokenizer")
	default:
		t.model, err = newWordPiece(c, t.vocab)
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

// setTokens joins the added tokens to the vocabulary, and indexes both by id.
func (t *Tokenizer) setTokens(added []addedToken) error {
	t.special, t.beyondVocab = map[int32]bool{}, map[string]int32{}
	for _, token := range added {
		if token.Content == "" {
			continue
		}
		// Hugging Face numbers new tokens in order, whatever ids the file gives them.
		if _, present := t.ID(token.Content); !present {
			t.beyondVocab[token.Content] = int32(len(t.vocab) + len(t.beyondVocab))
		}
		token.id, _ = t.ID(token.Content)
		t.special[token.id] = token.Special
		if token.Normalized {
			t.normalizedAdded.add(t.normalize(token.Content), token)
		} else {
			t.rawAdded.add(token.Content, token)
		}
	}
	return t.indexTokens()
}

func (t *Tokenizer) indexTokens() error {
	t.tokens = make([]entry, 0, len(t.vocab)+len(t.beyondVocab))
	for _, ids := range []map[string]int32{t.vocab, t.beyondVocab} {
		for token, id := range ids {
			t.tokens = append(t.tokens, entry{token, id})
		}
	}
	slices.SortFunc(t.tokens, func(a, b entry) int { return cmp.Compare(a.id, b.id) })
	if first := t.tokens[0]; first.id < 0 {
		return fmt.Errorf("token %q has the negative id %d", first.token, first.id)
	}
	for i, e := range t.tokens[1:] {
		if other := t.tokens[i]; other.id == e.id {
			return fmt.Errorf("tokens %q and %q have the same id %d", min(e.token, other.token), max(e.token, other.token), e.id)
		}
	}
	t.size = int(t.tokens[len(t.tokens)-1].id) + 1
	return nil
}
