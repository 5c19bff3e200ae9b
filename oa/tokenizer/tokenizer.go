package tokenizer

import (
	"cmp"
	"fmt"
	"os"
	"slices"
	"sync"
)

// Tokenizer encodes and decodes text. It is safe for concurrent use. A nil or zero one knows no token.
type Tokenizer struct {
	rawAdded        addedTokens // found in the text as it is given
	normalizers     []normalizer
	rewriters       []rewriter  // the same steps, for offsets
	normalizedAdded addedTokens // found in the normalised text
	firstMark       string      // goes before a text that does not start with an added token
	splitters       []splitter
	model           model
	frame           frame
	pair            pairFrame
	trimming        trimming
	decoder         decoder
	recipe          recipe
	settings        settings

	vocab       map[string]int32 // the model's
	beyondVocab map[string]int32 // the added tokens that the model lacks
	shadowed    []entry          // the model's tokens whose spelling a later one has too
	tokens      []entry          // all of them, sorted by id
	added       map[int32]addedToken
	size        int

	workspaces sync.Pool
}

// recipe is what the steps were built from.
type recipe struct {
	normalizers   []*normalizerConfig
	preTokenizers []*preTokenizerConfig
	gguf          *GGUF // in place of the others; without its merges
}

// settings are what a model's other files say of its tokenizer.
type settings struct {
	begin, pad   *uint32
	ends         []int32
	maxLength    int
	truncateLeft bool
	withoutTypes bool // the model gets no token types
	cleanSpaces  bool
	trimsText    bool // that Decode returns
	chatTemplate string
	toolTemplate string
	named        map[string]string
}

type entry struct {
	token string
	id    int32
}

// model turns one word into ids.
type model interface {
	appendIDs(ids []int32, word string, w *workspace) []int32
}

// Load reads a tokenizer.json alone. [LoadModel] also applies the settings that lie beside it.
func Load(path string) (*Tokenizer, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, fmt.Errorf("tokenizer.Load: %w", err)
	}
	t, err := parse(data)
	if err != nil {
		return nil, fmt.Errorf("tokenizer.Load: %s: %w", path, err)
	}
	return t, nil
}

// Parse is [Load] for the contents of the file.
func Parse(data []byte) (*Tokenizer, error) {
	t, err := parse(data)
	if err != nil {
		return nil, fmt.Errorf("tokenizer.Parse: %w", err)
	}
	return t, nil
}

// ID returns the id of a token, spelled as in the file's vocabulary.
func (t *Tokenizer) ID(token string) (int32, bool) {
	t = t.orEmpty()
	id, ok := t.vocab[token]
	if !ok {
		id, ok = t.beyondVocab[token]
	}
	return id, ok
}

// Token returns the vocabulary's spelling of an id. [Tokenizer.Decode] gives the text that it stands for.
func (t *Tokenizer) Token(id int32) (string, bool) {
	at, ok := slices.BinarySearchFunc(t.orEmpty().tokens, id, func(e entry, id int32) int { return cmp.Compare(e.id, id) })
	if !ok {
		return "", false
	}
	return t.tokens[at].token, true
}

// VocabSize returns one more than the largest id, added tokens included.
func (t *Tokenizer) VocabSize() int { return t.orEmpty().size }

// IsSpecial reports whether an id is that of a special token, which [Tokenizer.Decode] can skip.
func (t *Tokenizer) IsSpecial(id int32) bool { return t.orEmpty().added[id].Special }

// BeginID returns the id of the token that begins a text, if the model's settings name one.
func (t *Tokenizer) BeginID() (int32, bool) {
	begin := t.orEmpty().settings.begin
	return int32(orElse(begin, 0)), begin != nil
}

// EndIDs returns the ids that, by the model's settings, end a generated text.
func (t *Tokenizer) EndIDs() []int32 { return slices.Clone(t.orEmpty().settings.ends) }

// MaxLength returns the model_max_length of the model's settings, or 0 if they set no limit.
func (t *Tokenizer) MaxLength() int { return t.orEmpty().settings.maxLength }

// ChatTemplate returns the Jinja source of the model's default chat template, if it has one.
func (t *Tokenizer) ChatTemplate() string { return t.orEmpty().settings.chatTemplate }

func (t *Tokenizer) orEmpty() *Tokenizer {
	if t == nil {
		return &Tokenizer{}
	}
	return t
}

// frame is the special tokens that the post-processor puts around a text.
type frame struct{ before, after []int32 }

func (f frame) around(ids []int32) []int32 { return slices.Concat(f.before, ids, f.after) }
