package tokenizer

import (
	"fmt"
	"slices"
	"unicode/utf8"
)

// alphabet gives the tokens of a word that BPE starts from: those of its bytes, or of its characters.
type alphabet struct {
	characters  map[string]int32 // nil for a byte-level vocabulary
	byteIDs     [256]int32       // noToken where the vocabulary lacks the byte
	unknown     int32            // with noToken, what the vocabulary lacks is dropped
	fuseUnknown bool
	suffix      string     // of the tokens that end a word
	lastByteIDs [256]int32 // with that suffix
}

// A byte-level vocabulary spells each byte as one visible character: itself if it is one, else the next from U+0100.
var runeOfByte, byteOfRune = func() (runes [256]rune, inverse map[rune]byte) {
	inverse = map[rune]byte{}
	spare := rune(0x100)
	for b := range rune(256) {
		runes[b] = b
		if b <= ' ' || 0x7f <= b && b <= 0xa0 || b == 0xad {
			runes[b] = spare
			spare++
		}
		inverse[runes[b]] = byte(b)
	}
	return runes, inverse
}()

// unspell returns the bytes that a byte-level token stands for, or false if it has a character that stands for none.
func unspell(token string) (string, bool) {
	raw := make([]byte, 0, len(token))
	for _, r := range token {
		b, ok := byteOfRune[r]
		if !ok {
			return "", false
		}
		raw = append(raw, b)
	}
	return string(raw), true
}

func newAlphabet(c *modelConfig, vocab map[string]int32, byteLevel bool) (*alphabet, error) {
	a := &alphabet{unknown: noToken, fuseUnknown: c.FuseUnknown}
	for b, r := range runeOfByte {
		switch {
		case byteLevel:
			a.byteIDs[b] = idIn(vocab, string(r))
		case c.ByteFallback:
			a.byteIDs[b] = idIn(vocab, fallbackToken(b))
		default:
			a.byteIDs[b] = noToken
		}
	}
	if !byteLevel {
		a.characters = vocab
	}
	if c.Unknown != nil && slices.Contains(a.byteIDs[:], noToken) {
		if a.unknown = idIn(vocab, *c.Unknown); a.unknown == noToken {
			return nil, fmt.Errorf("the unk_token %q is not in the vocabulary", *c.Unknown)
		}
	}
	return a, a.setSuffix(c.Suffix, vocab)
}

// appendIDs falls back on bytes for a character that the vocabulary lacks. As in Hugging Face's library, an unknown
// token waits for the next token that is no such fallback.
func (a *alphabet) appendIDs(ids []int32, word string) []int32 {
	waiting := false
	for word != "" {
		id, length := a.next(word)
		symbol := []byte(word[:length])
		word = word[length:]
		if id == noToken && !slices.ContainsFunc(symbol, func(b byte) bool { return a.byteIDs[b] == noToken }) {
			for _, b := range symbol {
				ids = append(ids, a.byteIDs[b])
			}
			continue
		}
		if waiting && (id != noToken || !a.fuseUnknown) {
			ids = append(ids, a.unknown)
		}
		if waiting = id == noToken && a.unknown != noToken; id != noToken {
			ids = append(ids, id)
		}
	}
	if waiting {
		ids = append(ids, a.unknown)
	}
	return ids
}

// next looks up the first byte or character.
func (a *alphabet) next(word string) (id int32, length int) {
	if a.suffix != "" && len(word) == 1 {
		return a.lastByteIDs[word[0]], 1
	}
	if a.characters == nil {
		return a.byteIDs[word[0]], 1
	}
	_, length = utf8.DecodeRuneInString(word)
	return idIn(a.characters, word[:length]), length
}

// fallbackToken is how a vocabulary of characters spells a byte.
func fallbackToken(b int) string { return fmt.Sprintf("<0x%02X>", b) }
