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
	ID         int32  `json:"id"`
	Content    string `json:"content"`
	SingleWord bool   `json:"single_word"`
	StripLeft  bool   `json:"lstrip"`
	StripRight bool   `json:"rstrip"`
	Normalized bool   `json:"normalized"`
	Special    bool   `json:"special"`
}

// addedTokens is a trie over bytes.
type addedTokens struct {
	starts       [256]*node
	splitSpecial bool // a special token that is spelled out is ordinary text
	asciiSpaces  bool // only those are stripped, as in llama.cpp
}

type node struct {
	token    *addedToken // that ends here
	next     []byte
	children []*node
}

func (n *node) child(b byte) *node {
	for i, next := range n.next {
		if next == b {
			return n.children[i]
		}
	}
	return nil
}

func (a *addedTokens) add(spelling string, token addedToken) {
	if spelling == "" {
		return
	}
	if a.starts[spelling[0]] == nil {
		a.starts[spelling[0]] = &node{}
	}
	n := a.starts[spelling[0]]
	for _, b := range []byte(spelling[1:]) {
		if n.child(b) == nil {
			n.next, n.children = append(n.next, b), append(n.children, &node{})
		}
		n = n.child(b)
	}
	if n.token == nil {
		n.token = &token
	}
}

// longestPrefix returns the longest token that the text starts with, or nil, and its length there.
func (a *addedTokens) longestPrefix(text string) (token *addedToken, length int) {
	for i, n := 1, a.starts[text[0]]; n != nil; i++ {
		if n.token != nil {
			token, length = n.token, i
		}
		if i == len(text) {
			break
		}
		n = n.child(text[i])
	}
	return token, length
}

func (a *addedTokens) isSpace(r rune) bool {
	return unicode.IsSpace(r) && (r < utf8.RuneSelf || !a.asciiSpaces)
}

// split yields each added token, with any spaces that it takes, and its id; and with noToken the non-empty text between them.
func (a *addedTokens) split(text string) iter.Seq2[string, int32] {
	return func(yield func(string, int32) bool) {
		done := 0
		for i := 0; i < len(text); i++ {
			if a.starts[text[i]] == nil {
				continue
			}
			token, length := a.longestPrefix(text[i:])
			if token == nil {
				continue
			}
			start, end := i, i+length
			i = end - 1
			if token.Special && a.splitSpecial || token.SingleWord && touchesWord(text[:start], text[end:]) {
				continue
			}
			between := text[min(done, start):start]
			if token.StripLeft {
				between = strings.TrimRightFunc(between, a.isSpace)
			}
			if token.StripRight {
				end = len(text) - len(strings.TrimLeftFunc(text[max(end, done):], a.isSpace))
			}
			if between != "" && !yield(between, noToken) || !yield(text[min(done, start)+len(between):end], token.ID) {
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
