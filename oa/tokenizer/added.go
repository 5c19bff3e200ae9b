package tokenizer

import (
	"iter"
	"strings"
	"unicode"
	"unicode/utf8"
)

const noToken int32 = -1

// addedToken is matched whole, before the text is split into words.
type addedToken struct {
	id         int32
	Content    string `json:"content"`
	SingleWord bool   `json:"single_word"`
	StripLeft  bool   `json:"lstrip"`
	StripRight bool   `json:"rstrip"`
	Normalized bool   `json:"normalized"`
	Special    bool   `json:"special"`
}

// addedTokens is a trie over bytes. Node 0 is its root.
type addedTokens struct {
	starts [256]bool // spares most positions a map lookup
	edges  map[edge]int
	ends   map[int]*addedToken
}

type edge struct {
	node int
	next byte
}

func (a *addedTokens) add(spelling string, token addedToken) {
	if spelling == "" {
		return
	}
	if a.edges == nil {
		a.edges, a.ends = map[edge]int{}, map[int]*addedToken{}
	}
	a.starts[spelling[0]] = true
	node := 0
	for _, b := range []byte(spelling) {
		step := edge{node, b}
		if a.edges[step] == 0 {
			a.edges[step] = len(a.edges) + 1
		}
		node = a.edges[step]
	}
	if a.ends[node] == nil {
		a.ends[node] = &token
	}
}

// longestPrefix returns the longest token that the text starts with, or nil, and its length there.
func (a *addedTokens) longestPrefix(text string) (token *addedToken, length int) {
	for i, node := 0, 0; i < len(text); i++ {
		if node = a.edges[edge{node, text[i]}]; node == 0 {
			break
		}
		if found := a.ends[node]; found != nil {
			token, length = found, i+1
		}
	}
	return token, length
}

// split yields the id of each added token, and with noToken the non-empty text between them.
func (a *addedTokens) split(text string) iter.Seq2[string, int32] {
	return func(yield func(string, int32) bool) {
		done := 0
		for i := 0; i < len(text); i++ {
			if !a.starts[text[i]] {
				continue
			}
			token, length := a.longestPrefix(text[i:])
			if token == nil {
				continue
			}
			start, end := i, i+length
			i = end - 1
			if token.SingleWord && touchesWord(text[:start], text[end:]) {
				continue
			}
			between := text[min(done, start):start]
			if token.StripLeft {
				between = strings.TrimRightFunc(between, unicode.IsSpace)
			}
			if token.StripRight {
				end = len(text) - len(strings.TrimLeftFunc(text[max(end, done):], unicode.IsSpace))
			}
			if between != "" && !yield(between, noToken) || !yield("", token.id) {
				return
			}
			done = end
		}
		if done < len(text) {
			yield(text[done:], noToken)
		}
	}
}

func touchesWord(before, after string) bool {
	last, _ := utf8.DecodeLastRuneInString(before)
	first, _ := utf8.DecodeRuneInString(after)
	return isWordRune(last) || isWordRune(first)
}
