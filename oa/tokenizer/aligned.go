package tokenizer

import (
	"unicode/utf8"
	"unsafe"
)

// aligned is a text on its way through the steps, with the character of the original that each of its bytes came from.
type aligned struct {
	text    string
	origins []Span
}

func align(text string) aligned {
	a := aligned{text, make([]Span, len(text))}
	for i := 0; i < len(text); {
		_, size := utf8.DecodeRuneInString(text[i:])
		for character := (Span{i, i + size}); i < character.End; i++ {
			a.origins[i] = character
		}
	}
	if !utf8.ValidString(text) {
		return a.rewritten(rewriteInvalid)
	}
	return a
}

func (a aligned) slice(start, end int) aligned {
	return aligned{a.text[start:end], a.origins[start:end]}
}

// span returns the part of the original that a text which is not empty came from.
func (a aligned) span() Span { return Span{a.origins[0].Start, a.origins[len(a.origins)-1].End} }

// rewritten pairs the characters of each replacement with those that it replaces, in order, as Hugging Face does. Any
// further ones come from the last, and those that replace nothing from the one before.
func (a aligned) rewritten(rewrite rewriter) aligned {
	if a.text == "" {
		return a
	}
	text, origins, done := make([]byte, 0, len(a.text)), make([]Span, 0, len(a.text)), 0
	rewrite(a.text, func(old int, replacement string) {
		at := min(done, len(a.text)-1)
		if old == 0 {
			at = max(done-1, 0)
		}
		done += old
		for _, r := range replacement {
			for range utf8.RuneLen(r) {
				origins = append(origins, a.origins[at])
			}
			if _, size := utf8.DecodeRuneInString(a.text[at:]); old > 0 && at+size < done {
				at += size
			}
		}
		text = append(text, replacement...)
	})
	return aligned{string(text), origins}
}

// piece aligns what a splitter made of the text, which is not empty. That is either a part of the very string, or all of
// it with characters exchanged one for one, and perhaps a mark in front.
func (a aligned) piece(piece string) aligned {
	// Only the address tells which of two equal parts it is.
	start := uintptr(unsafe.Pointer(unsafe.StringData(piece))) - uintptr(unsafe.Pointer(unsafe.StringData(a.text)))
	if start < uintptr(len(a.text)) {
		return a.slice(int(start), int(start)+len(piece))
	}
	return a.rewritten(func(text string, emit func(int, string)) {
		mark := runesLength(piece, utf8.RuneCountInString(piece)-utf8.RuneCountInString(text))
		emit(0, piece[:mark])
		emit(len(text), piece[mark:])
	})
}
