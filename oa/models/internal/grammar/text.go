package grammar

import (
	"crypto/sha256"
	"fmt"
)

// TextWithout matches any text that holds none of the triggers. An empty trigger counts as none.
func TextWithout(triggers ...string) *Rule {
	t := newTrie(triggers, false)
	l := &freeText{trie: t, suffix: make([]int32, len(t.nodes)), triggered: make([]bool, len(t.nodes))}
	l.key = fmt.Sprintf("text %x", sha256.Sum256(fmt.Appendf(nil, "%q", triggers)))
	for queue := []int32{0}; len(queue) > 0; queue = queue[1:] {
		parent := queue[0]
		for child := t.nodes[parent].first; child < t.nodes[parent].end; child++ {
			if parent == 0 {
				l.fromRoot[t.labels[child]] = child
			} else {
				l.suffix[child] = l.next(l.suffix[parent], t.labels[child])
			}
			l.triggered[child] = len(t.endingAt(child)) > 0 || l.triggered[l.suffix[child]]
			queue = append(queue, child)
		}
	}
	return made(Rule{kind: lexeme, lexer: l, bytes: 2 * t.bytes()})
}

// freeText is Aho and Corasick's automaton. Its state is the longest end of the text that starts a trigger.
type freeText struct {
	*trie
	key       string
	fromRoot  [256]int32
	suffix    []int32 // the next longest
	triggered []bool
}

func (l *freeText) next(node int32, b byte) int32 {
	for ; node != 0; node = l.suffix[node] {
		if child, found := l.child(node, b); found {
			return child
		}
	}
	return l.fromRoot[b]
}

func (l *freeText) Step(s State, b byte) (State, bool) {
	node := l.next(int32(s), b)
	return State(node), !l.triggered[node]
}

func (l *freeText) Accepts(State) bool                  { return true }
func (l *freeText) Next(State) string                   { return AnyByte }
func (l *freeText) Outline(State) (Lexer, string, bool) { return l, l.key, false }
func (l *freeText) Alike(State) string                  { return "" }
func (l *freeText) Fits(State) bool                     { return true }
