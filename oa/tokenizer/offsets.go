package tokenizer

import (
	"strings"
	"unicode"
	"unicode/utf8"
)

// Span is a part of a text: its bytes from Start up to End.
type Span struct{ Start, End int }

// trimming says whether offsets leave out the spaces around a token, as a byte-level post-processor may ask.
type trimming struct {
	on         bool
	keepsFirst bool // the text's first space may be one that the tokenizer added
}

// EncodeOffsets is [Tokenizer.EncodeBare], and also returns the part of the text that each id stands for. Those are
// Hugging Face's offsets, but in bytes. Tokens that share a character each have all of it. Where a Precompiled normalizer
// deletes a character, that library may shift its neighbours' offsets, and this does not.
func (t *Tokenizer) EncodeOffsets(text string) (ids []int32, offsets []Span) {
	if t = t.orEmpty(); t.model == nil {
		return nil, nil
	}
	e := &offsetEncoder{Tokenizer: t, original: text}
	e.between(&t.rawAdded, align(text), func(raw aligned) {
		for _, rewrite := range t.rewriters {
			raw = raw.rewritten(rewrite)
		}
		e.between(&t.normalizedAdded, raw, func(part aligned) {
			if len(e.ids) == 0 {
				part = part.piece(withMark(part.text, t.firstMark))
			}
			e.split(part, t.splitters)
		})
	})
	return e.ids, e.offsets
}

type offsetEncoder struct {
	*Tokenizer
	original  string
	workspace workspace
	ids       []int32
	offsets   []Span
}

// between takes the added tokens, and leaves the rest to encode.
func (e *offsetEncoder) between(added *addedTokens, whole aligned, encode func(aligned)) {
	for text, id := range added.split(whole.text) {
		if id == noToken {
			encode(whole.piece(text))
		} else {
			e.ids = append(e.ids, id)
			e.place(text, whole.piece(text).span())
		}
	}
}

func (e *offsetEncoder) split(part aligned, splitters []splitter) {
	if len(splitters) == 0 {
		e.word(part)
		return
	}
	for _, piece := range splitters[0](nil, part.text) {
		e.split(part.piece(piece), splitters[1:])
	}
}

func (e *offsetEncoder) word(word aligned) {
	first := len(e.ids)
	e.ids = e.model.appendIDs(e.ids, word.text, &e.workspace)
	for i, done := first, 0; i < len(e.ids); i++ {
		start := min(done, len(word.text)-1)
		done = start + min(max(e.lengthOf(e.ids[i:], word.text[start:], i == first), 1), len(word.text)-start)
		token, _ := e.Token(e.ids[i])
		e.place(token, word.slice(start, done).span())
	}
}

// lengthOf returns how many bytes the first of the ids stands for, where all of them stand for the rest of a word.
func (e *offsetEncoder) lengthOf(ids []int32, rest string, starts bool) int {
	token, _ := e.Token(ids[0])
	switch m := e.model.(type) {
	case *wordPiece:
		if len(ids) == 1 {
			return len(rest)
		} else if !starts {
			return len(token) - len(m.prefix)
		}
	case *bpe:
		if m.alphabet.characters == nil {
			return utf8.RuneCountInString(strings.TrimSuffix(token, m.alphabet.suffix))
		} else if m.alphabet.unknown == noToken && !isFallback(token) { // what the vocabulary lacks was dropped
			return len(token)
		}
	}
	_, character := utf8.DecodeRuneInString(rest)
	switch {
	case strings.HasPrefix(rest, token):
		return len(token)
	case isFallback(token):
		return 1
	case len(ids) == 1:
		return len(rest)
	}
	// An unknown token reaches to the next.
	if next, _ := e.Token(ids[1]); ids[1] != ids[0] && !isFallback(next) {
		return character + max(strings.Index(rest[character:], next), 0)
	}
	return character
}

func isFallback(token string) bool {
	return len(token) == len("<0x00>") && strings.HasPrefix(token, "<0x") && strings.HasSuffix(token, ">")
}

// place notes the offsets of the next token, which is spelled so.
func (e *offsetEncoder) place(token string, at Span) {
	if e.trimming.on {
		isSpace := func(r rune) bool { return r == runeOfByte[' '] || unicode.IsSpace(r) }
		count := utf8.RuneCountInString(token)
		leading := count - utf8.RuneCountInString(strings.TrimLeftFunc(token, isSpace))
		if leading == 1 && e.trimming.keepsFirst && (len(e.offsets) == 0 || at.Start == 0) {
			leading = 0
		}
		for range leading {
			_, size := utf8.DecodeRuneInString(e.original[at.Start:at.End])
			at.Start += size
		}
		for range count - utf8.RuneCountInString(strings.TrimRightFunc(token, isSpace)) {
			_, size := utf8.DecodeLastRuneInString(e.original[at.Start:at.End])
			at.End -= size
		}
	}
	e.offsets = append(e.offsets, at)
}
