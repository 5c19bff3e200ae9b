package tokenizer

import (
	"cmp"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"
)

// Tokenizer encodes and decodes text. It is safe for concurrent use. A nil or zero one knows no token.
type Tokenizer struct {
	rawAdded        addedTokens // found in the text as it is given
	normalizers     []normalizer
	normalizedAdded addedTokens // found in the normalised text
	firstMark       string      // goes before a text that does not start with an added token
	splitters       []splitter
	model           model
	frame           frame
	decoder         decoder

	vocab       map[string]int32 // the model's
	beyondVocab map[string]int32 // the added tokens that the model lacks
	tokens      []entry          // all of them, sorted by id
	special     map[int32]bool
	size        int

	workspaces sync.Pool
}

type entry struct {
	token string
	id    int32
}

// model turns one word into ids.
type model interface {
	appendIDs(ids []int32, word string, w *workspace) []int32
}

// workspace is the memory that one call reuses from an earlier one.
type workspace struct {
	words, spare []string
	merger       merger
	known        map[string][]int32 // the ids of words met before
}

// Load reads a tokenizer.json.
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

// Encode returns the ids of a text, between the special tokens that the model expects, such as BERT's [CLS] and [SEP].
// A special token that is spelled out in the text gets its id too. Bytes that are not UTF-8 count as U+FFFD.
func (t *Tokenizer) Encode(text string) []int32 {
	return t.orEmpty().frame.around(t.EncodeBare(text))
}

// EncodeTruncated is [Tokenizer.Encode] with the end of the text dropped so that there are at most limit ids. The
// surrounding special tokens always stay. It also returns how many ids were dropped.
func (t *Tokenizer) EncodeTruncated(text string, limit int) (ids []int32, dropped int) {
	t = t.orEmpty()
	ids = t.EncodeBare(text)
	kept := min(len(ids), max(0, max(0, limit)-len(t.frame.before)-len(t.frame.after)))
	return t.frame.around(ids[:kept]), len(ids) - kept
}

// EncodeWithin is [Tokenizer.Encode] for a text of at most limit ids. For a longer one it returns false.
func (t *Tokenizer) EncodeWithin(text string, limit int) (ids []int32, fits bool) {
	if ids = t.Encode(text); len(ids) > limit {
		return nil, false
	}
	return ids, true
}

// EncodeBare is [Tokenizer.Encode] without the surrounding special tokens.
func (t *Tokenizer) EncodeBare(text string) []int32 {
	if t.orEmpty().model == nil {
		return nil
	}
	w, _ := t.workspaces.Get().(*workspace)
	if w == nil {
		w = &workspace{}
	}
	defer t.workspaces.Put(w)
	ids := make([]int32, 0, len(text)/3+1)
	for raw, id := range t.rawAdded.split(strings.ToValidUTF8(text, "\uFFFD")) {
		if id != noToken {
			ids = append(ids, id)
			continue
		}
		for normalized, id := range t.normalizedAdded.split(t.normalize(raw)) {
			if id != noToken {
				ids = append(ids, id)
				continue
			}
			if len(ids) == 0 {
				normalized = withMark(normalized, t.firstMark)
			}
			for _, word := range t.splitWords(normalized, w) {
				ids = t.model.appendIDs(ids, word, w)
			}
		}
	}
	return ids
}

func (t *Tokenizer) normalize(text string) string {
	for _, apply := range t.normalizers {
		text = apply(text)
	}
	return text
}

func (t *Tokenizer) splitWords(text string, w *workspace) []string {
	w.words = append(w.words[:0], text)
	for _, split := range t.splitters {
		finer := w.spare[:0]
		for _, word := range w.words {
			finer = split(finer, word)
		}
		w.words, w.spare = finer, w.words
	}
	return w.words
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

func (t *Tokenizer) orEmpty() *Tokenizer {
	if t == nil {
		return &Tokenizer{}
	}
	return t
}

// frame is the special tokens that the post-processor puts around a text.
type frame struct{ before, after []int32 }

func (f frame) around(ids []int32) []int32 { return slices.Concat(f.before, ids, f.after) }
