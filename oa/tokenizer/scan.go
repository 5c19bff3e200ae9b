package tokenizer

import (
	"strings"
	"unicode"
	"unicode/utf8"
)

// The split patterns that nearly all byte-level models use. Scanning for them is many times faster than package regexp.
const (
	gpt2Pattern   = `'s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+`
	llama3Pattern = `(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}{1,3}| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+`
	qwenPattern   = `(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+`
)

// llama.cpp spells the contractions out, and so does not take ſ for an s.
var (
	asciiContractions = strings.NewReplacer(`(?i:'s|'t|'re|'ve|'m|'ll|'d)`, `(?:'[sS]|'[tT]|'[rR][eE]|'[vV][eE]|'[mM]|'[lL][lL]|'[dD])`)

	scanners = map[string]finder{
		gpt2Pattern:                              findGPT2Word,
		llama3Pattern:                            findLlama3Word(3, strings.EqualFold),
		qwenPattern:                              findLlama3Word(1, strings.EqualFold),
		asciiContractions.Replace(llama3Pattern): findLlama3Word(3, equalFoldASCII),
		asciiContractions.Replace(qwenPattern):   findLlama3Word(1, equalFoldASCII),
	}
)

func equalFoldASCII(a, b string) bool { return len(a) == len(b) && strings.EqualFold(a, b) }

type category uint8

const (
	endOfText category = iota
	letter
	number
	space
	symbol
)

// categoryAt returns the category of the character at i, and where the next begins.
func categoryAt(text string, i int) (category, int) {
	r, length := utf8.DecodeRuneInString(text[i:])
	switch {
	case length == 0:
		return endOfText, i
	case letters.has(r):
		return letter, i + length
	case unicode.IsSpace(r):
		return space, i + length
	case numbers.has(r):
		return number, i + length
	}
	return symbol, i + length
}

// runEnd returns the end of the run of at most limit characters of a category that starts at i.
func runEnd(text string, i int, wanted category, limit int) int {
	for range limit {
		found, next := categoryAt(text, i)
		if found != wanted {
			break
		}
		i = next
	}
	return i
}

func findGPT2Word(text string) (start, end int) {
	if end := contractionEnd(text, func(a, b string) bool { return a == b }); end > 0 {
		return 0, end
	}
	first, next := categoryAt(text, 0)
	if text[0] == ' ' {
		first, next = categoryAt(text, 1)
	}
	if first == space || first == endOfText {
		return 0, spacesEnd(text, runEnd(text, next, space, len(text)))
	}
	return 0, runEnd(text, next, first, len(text))
}

func findLlama3Word(maxDigits int, equal func(a, b string) bool) finder {
	return func(text string) (int, int) { return 0, llama3WordEnd(text, maxDigits, equal) }
}

func llama3WordEnd(text string, maxDigits int, equal func(a, b string) bool) int {
	if end := contractionEnd(text, equal); end > 0 {
		return end
	}
	first, next := categoryAt(text, 0)
	second, _ := categoryAt(text, next)
	switch {
	case first == number:
		return runEnd(text, 0, number, maxDigits)
	case first == letter, second == letter && text[0] != '\r' && text[0] != '\n':
		return runEnd(text, next, letter, len(text))
	case first == symbol, second == symbol && text[0] == ' ':
		return len(text) - len(strings.TrimLeft(text[runEnd(text, next, symbol, len(text)):], "\r\n"))
	}
	end := runEnd(text, next, space, len(text))
	if lineEnd := strings.LastIndexAny(text[:end], "\r\n"); lineEnd >= 0 {
		return lineEnd + 1
	}
	return spacesEnd(text, end)
}

// contractionEnd returns the length of the English contraction that the text starts with, or 0.
func contractionEnd(text string, equal func(a, b string) bool) int {
	if text[0] != '\'' {
		return 0
	}
	end := 1
	for range 2 {
		_, end = categoryAt(text, end)
		for _, ending := range [...]string{"s", "t", "re", "ve", "m", "ll", "d"} {
			if equal(text[1:end], ending) {
				return end
			}
		}
	}
	return 0
}

// spacesEnd is \s+(?!\S)|\s+ for the spaces in text[:end]: the last of several is left for the word that follows.
func spacesEnd(text string, end int) int {
	if _, last := utf8.DecodeLastRuneInString(text[:end]); end < len(text) && last < end {
		return end - last
	}
	return end
}
