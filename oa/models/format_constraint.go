package models

import (
	"bytes"
	"fmt"
	"sync"

	"github.com/scoria-ml/scoria/oa"
	"github.com/scoria-ml/scoria/oa/models/internal/grammar"
	"github.com/scoria-ml/scoria/oa/models/internal/recent"
)

// constraint follows one text.
type constraint interface {
	// Allowed has a bit for each token that may come next. It is valid until the next call, and must not be changed.
	Allowed() ([]uint64, error)
	Advance(id int32) error
}

// formatState is what a decoder keeps for formats, from the first use of one.
type formatState struct {
	once       sync.Once
	vocabulary *grammar.Vocabulary
	parsers    *recent.Cache[string, *grammar.Parser]
}

func (m *Decoder) constraintFor(f *Format) (constraint, error) {
	matcher, err := m.matcherFor(f)
	if err != nil {
		return nil, err
	}
	return matcher, nil
}

func (m *Decoder) matcherFor(f *Format) (*grammar.Matcher, error) {
	switch {
	case f.whole == nil:
		return nil, fmt.Errorf("%w: a Format must come from JSONObject, JSONSchema or FormatFor", oa.ErrArgument)
	case len(m.generation.End) == 0:
		return nil, fmt.Errorf("%w: a Format needs an end-of-text token, and the model has none", oa.ErrUnsupported)
	}
	s := &m.formats
	s.once.Do(func() { s.vocabulary, s.parsers = m.newVocabulary(), recent.New[string, *grammar.Parser](32<<20) })
	parser, found := s.parsers.Get(f.key)
	if !found {
		parser = grammar.NewParser(f.whole, s.vocabulary)
	}
	if f.key != "" {
		s.parsers.Put(f.key, parser, parser.Bytes())
	}
	return parser.Start()
}

func (m *Decoder) newVocabulary() *grammar.Vocabulary {
	texts := make([]string, m.VocabSize())
	var notFirst []int32
	for id := range int32(len(texts)) {
		within := m.tokenizer.Bytes(id, false)
		texts[id] = string(within)
		// At the start of a text a token may lose its spaces, and only those in front mean nothing to JSON.
		if !bytes.Equal(bytes.TrimLeft(m.tokenizer.Bytes(id, true), " "), bytes.TrimLeft(within, " ")) {
			notFirst = append(notFirst, id)
		}
	}
	return grammar.NewVocabulary(texts, m.generation.End, notFirst)
}
