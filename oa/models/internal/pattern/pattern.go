// Package pattern turns JSON Schema's regular expressions into automata over characters. It has what package regexp lacks:
// ECMA-262's syntax, lookahead, the intersection of patterns, and which lengths are still within reach.
package pattern

import (
	"crypto/sha256"
	"fmt"

	"github.com/scoria-ml/scoria/oa/models/internal/work"
)

// Unbounded is a count that no text reaches.
const Unbounded = 1 << 30

type operator uint8

const (
	character operator = iota
	concatenation
	alternation
	repetition
	textStart
	textEnd
	lookahead
	lookbehind // at one character
	negation   // of an assertion
)

type syntax struct {
	operator    operator
	class       class
	parts       []*syntax
	least, most int
}

func compound(o operator, parts ...*syntax) *syntax {
	if len(parts) == 1 && (o == concatenation || o == alternation) {
		return parts[0]
	}
	return &syntax{operator: o, parts: parts}
}

// Pattern is a set of strings: those of Least to Most characters in which its expression is found.
type Pattern struct {
	Least, Most int
	// Key is short, and equal only for equal expressions.
	Key  string
	root *syntax
	// whole is the expression with the counts that Least and Most have taken from it.
	whole *syntax
}

// Parse reads an expression as ECMA-262 does with the flag u.
func Parse(source string, budget *work.Budget) (*Pattern, error) {
	p := &parser{rest: source, budget: budget}
	root := p.alternatives(0)
	if p.rest != "" {
		p.fail("a ) closes nothing")
	}
	if p.err != nil {
		return nil, p.err
	}
	pattern := &Pattern{Most: Unbounded, Key: digest("/" + source), root: root, whole: root}
	// In ^x{3,80}$ the count is the string's length, which needs no states.
	if parts := root.parts; root.operator == concatenation && len(parts) == 3 && parts[0].operator == textStart &&
		parts[1].operator == repetition && parts[1].parts[0].operator == character && parts[2].operator == textEnd {
		pattern.Least, pattern.Most = parts[1].least, parts[1].most
		pattern.root = compound(concatenation, parts[0], anyNumberOf(parts[1].parts[0]), parts[2])
	}
	return pattern, nil
}

// Except returns the pattern of all strings but those.
func Except(words []string, budget *work.Budget) *Pattern {
	var each []*syntax
	for _, word := range words {
		if !budget.Spend(work.Allocation * (1 + len(word))) {
			break
		}
		var parts []*syntax
		for _, r := range word {
			parts = append(parts, &syntax{class: single(r)})
		}
		each = append(each, compound(concatenation, append(parts, compound(textEnd))...))
	}
	return notAtStart(compound(alternation, each...), fmt.Sprintf("%q", words))
}

// Not returns the pattern of the strings in which the expression is not found.
func (p *Pattern) Not() *Pattern { return notAtStart(anywhere(p.whole), "!"+p.Key) }

func notAtStart(s *syntax, source string) *Pattern {
	root := compound(concatenation, compound(textStart), compound(negation, compound(lookahead, s)))
	return &Pattern{Most: Unbounded, Key: digest(source), root: root, whole: root}
}

func anyNumberOf(s *syntax) *syntax {
	return &syntax{operator: repetition, parts: []*syntax{s}, most: Unbounded}
}

// anywhere matches from the start of a string in which the expression is found.
func anywhere(s *syntax) *syntax {
	if s.operator == concatenation && len(s.parts) > 0 && s.parts[0].operator == textStart {
		return s
	}
	return compound(concatenation, anyNumberOf(&syntax{class: plainClass(anyCharacter)}), s)
}

func digest(text string) string {
	sum := sha256.Sum256([]byte(text))
	return string(sum[:])
}
