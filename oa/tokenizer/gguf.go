package tokenizer

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
)

// GGUF is what a GGUF file's metadata says of its tokenizer. The keys named here are under tokenizer.ggml, and a nil or
// empty field is a key that the file lacks.
type GGUF struct {
	Model, Pre string
	Tokens     []string
	Scores     []float32
	Types      []int32 // token_type
	Merges     []string

	// bos_token_id and so on.
	BOS, EOS, EOT, EOM, Unknown, Separator, Padding *uint32
	// add_bos_token, add_eos_token, add_space_prefix and remove_extra_whitespaces. The last changes only t5.
	AddBOS, AddEOS, AddSpacePrefix, RemoveExtraWhitespaces *bool
	// For the models bert and t5: normalizer.lowercase, normalizer.strip_accents, normalizer.nfc, precompiled_charsmap
	// and token_type_count.
	Lowercase, StripAccents, NFC *bool
	CharsMap                     []byte
	TypeCount                    *uint32

	ChatTemplate, ToolChatTemplate string // tokenizer.chat_template and tokenizer.chat_template.tool_use
	// general.name and general.architecture. If the name holds "phi-3" or "phi3", special tokens take the spaces after them.
	Name, Architecture string
}

// The values of token_type.
const (
	normalType int32 = iota + 1
	unknownType
	controlType
	userDefinedType
	unusedType
	byteType
)

// FromGGUF builds the tokenizer of a GGUF file, which gives llama.cpp's ids. It keeps the slices Tokens and Scores.
// The model must be "gpt2", "llama", "bert" or "t5". Any other, like an unknown pre-tokenizer, matches
// [errors.ErrUnsupported].
func FromGGUF(g GGUF) (*Tokenizer, error) {
	t, err := g.build()
	if err != nil {
		return nil, fmt.Errorf("tokenizer.FromGGUF: %w", err)
	}
	return t, nil
}

func (g *GGUF) build() (*Tokenizer, error) {
	setModel := map[string]func(*Tokenizer) error{
		"gpt2": g.setByteLevel, "llama": g.setSentencePiece, "bert": g.setWordPiece, "t5": g.setUnigram,
	}[g.Model]
	if setModel == nil {
		return nil, unsupported("tokenizer.ggml.model %q", g.Model)
	}
	t := &Tokenizer{size: len(g.Tokens), added: map[int32]addedToken{}, rawAdded: addedTokens{asciiSpaces: true}}
	if err := g.setVocabulary(t); err != nil {
		return nil, err
	}
	if err := setModel(t); err != nil {
		return nil, err
	}
	if err := g.setSpecialTokens(t); err != nil {
		return nil, err
	}
	g.setPair(t)
	ordinary := t.decoder
	t.decoder = func(token string, first bool) string {
		id := t.vocab[token]
		if _, added := t.added[id]; added {
			return token
		} else if g.Types[id] != normalType && g.Types[id] != byteType {
			return ""
		}
		return ordinary(token, first)
	}
	g.Merges, t.recipe.gguf, t.settings.chatTemplate = nil, g, g.ChatTemplate
	t.settings.toolTemplate, t.settings.named = g.ToolChatTemplate, g.namedTokens()
	return t, nil
}

func (g *GGUF) setVocabulary(t *Tokenizer) error {
	count := len(g.Tokens)
	if g.Types = slices.Clone(g.Types); len(g.Types) == 0 {
		g.Types = slices.Repeat([]int32{normalType}, count)
	}
	switch {
	case count == 0 || count > math.MaxInt32:
		return fmt.Errorf("tokenizer.ggml.tokens has %d tokens", count)
	case len(g.Types) < count:
		return fmt.Errorf("tokenizer.ggml.token_type has %d entries for %d tokens", len(g.Types), count)
	case len(g.Scores) < count && len(g.Scores) > 0:
		return fmt.Errorf("tokenizer.ggml.scores has %d entries for %d tokens", len(g.Scores), count)
	}
	t.vocab, t.tokens = make(map[string]int32, count), make([]entry, count)
	spellings := g.Tokens
	if g.Model == "bert" {
		spellings = g.wordPieceSpellings()
	}
	for id, token := range spellings {
		if token == "" {
			token = fmt.Sprintf("[EMPTY_%d]", id)
		}
		t.vocab[token], t.tokens[id] = int32(id), entry{token, int32(id)}
		if len(t.vocab) <= id {
			return fmt.Errorf("tokenizer.ggml.tokens has %.100q twice", token)
		}
	}
	return nil
}

func (g *GGUF) setByteLevel(t *Tokenizer) error {
	pre, known := ggufPreTokenizer(g.Pre)
	if !known {
		return unsupported("tokenizer.ggml.pre %q", g.Pre)
	}
	if g.Merges == nil {
		return errors.New("tokenizer.ggml.merges is missing")
	}
	for _, pattern := range pre.patterns {
		find, err := patternConfig{Regex: pattern}.build()
		if pattern == numberPattern {
			find = findRune(numbers.has)
		} else if err != nil {
			return err
		}
		t.splitters = append(t.splitters, isolated.split(find, false))
	}
	alphabet, err := newAlphabet(&modelConfig{}, t.vocab, true)
	if err != nil {
		return err
	}
	alphabet.unknown = firstMissing // a byte that the vocabulary lacks is dropped, but its neighbours stay apart
	m := &bpe{alphabet: alphabet, merges: make(mergeTable, len(g.Merges))}
	for rank, line := range slices.Backward(g.Merges) { // of two equal merges, the first counts
		if left, right, ok := strings.Cut(line, " "); ok {
			m.merges.add(t.vocab, left, right, int32(rank))
		}
	}
	if pre.ignoreMerges {
		m.whole = t.vocab
	}
	t.model, t.decoder = m, decodeBytes
	g.AddBOS = new(orElse(g.AddBOS, pre.addBOS))
	return nil
}

func (g *GGUF) setSentencePiece(t *Tokenizer) error {
	g.BOS, g.EOS, g.Unknown = new(orElse(g.BOS, 1)), new(orElse(g.EOS, 2)), new(orElse(g.Unknown, 0))
	g.AddBOS, g.AddSpacePrefix = new(orElse(g.AddBOS, true)), new(orElse(g.AddSpacePrefix, true))
	m := &scoredBPE{vocab: t.vocab, scores: g.Scores}
	if len(m.scores) == 0 {
		m.scores = make([]float32, len(g.Tokens))
	}
	for b := range m.byteIDs {
		id, present := t.vocab[fallbackToken(b)]
		if !present {
			id, present = t.vocab[string([]byte{byte(b)})]
		}
		if !present {
			if id = int32(*g.Unknown); *g.Unknown >= uint32(t.size) {
				return fmt.Errorf("tokenizer.ggml.tokens has neither the byte %s nor an unknown token", fallbackToken(b))
			}
		}
		m.byteIDs[b] = id
	}
	t.model, t.splitters = m, []splitter{splitAtMarks(t.vocab)}
	if *g.AddSpacePrefix {
		t.recipe.normalizers = []*normalizerConfig{{Type: "Prepend", Prefix: " "}}
	}
	t.recipe.normalizers = append(t.recipe.normalizers, spacesToMarks())
	err := t.setNormalizers()
	if err != nil {
		return err
	}
	t.decoder, err = marksToSpaces(*g.AddSpacePrefix).build()
	return err
}
