// Package jsonlex reads JSON's strings and numbers a byte at a time, and refuses the first byte after which they could no
// longer meet a schema's conditions.
package jsonlex

import (
	"cmp"
	"unicode"
	"unicode/utf8"

	"github.com/scoria-ml/scoria/oa/models/internal/grammar"
	"github.com/scoria-ml/scoria/oa/models/internal/pattern"
	"github.com/scoria-ml/scoria/oa/models/internal/work"
)

// MostLength is the longest that a string with a limit on its length gets. A state has room to count twice as far.
const MostLength = 1 << (63 - grammar.CountShift)

// String matches the strings of least to most characters that an automaton accepts. They are valid UTF-8, and a \u escape
// stands for neither half a surrogate pair nor printable ASCII, which some readers of dates and the like would not decode.
func String(a *pattern.Automaton, least, most int, budget *work.Budget) (*grammar.Rule, error) {
	l := &stringLexer{automaton: a, key: a.Key, freeKey: "string", alike: likeness(a)}
	if least > 0 || most < pattern.Unbounded {
		l.step, l.key, l.freeKey = 1<<grammar.CountShift, "counted "+l.key, "counted string"
		outline := *l
		lengths, err := a.Lengths(least, min(most, MostLength), budget)
		if err != nil {
			return nil, err
		}
		l.outline, l.lengths = &outline, lengths
	}
	if a.Start == pattern.Dead || !l.Fits(0) {
		return grammar.Choice(), nil
	}
	return grammar.Lexeme(l), nil
}

// With more kinds of character, a condensed trie is hardly smaller than the whole.
const mostGroups = 12

// likeness returns what [grammar.Broad] calls Alike, for a state between characters.
func likeness(a *pattern.Automaton) string {
	if a.Start == pattern.Free || a.Groups() > mostGroups {
		return ""
	}
	var alike [256]byte
	var standIns [mostGroups + 1]byte
	for r := rune(' '); r < utf8.RuneSelf; r++ {
		if r == '"' || r == '\\' {
			alike[r] = grammar.Verbatim
		} else if a.Takes(r, r) {
			standIn := &standIns[a.Group(r)]
			*standIn = cmp.Or(*standIn, byte(r))
			alike[r] = *standIn
		}
	}
	if a.Takes(utf8.RuneSelf, unicode.MaxRune) {
		copy(alike[utf8.RuneSelf:], grammar.AnyByte[utf8.RuneSelf:])
	}
	return string(alike[:])
}

type stringLexer struct {
	automaton    *pattern.Automaton
	lengths      *pattern.Lengths // nil without limits
	step         grammar.State    // what a character's first byte adds to the state
	outline      *stringLexer
	key, freeKey string
	alike        string
}

// A state holds, from the low bits up: the automaton's state, the phase, the first character still possible, and the count.
const (
	phaseShift = 16
	firstShift = 21
	countBits  = ^grammar.State(1<<grammar.CountShift - 1)
)

func pack(count grammar.State, q pattern.State, p phase, first rune) grammar.State {
	return count | grammar.State(q) | grammar.State(p)<<phaseShift | grammar.State(first)<<firstShift
}

func unpack(s grammar.State) (count grammar.State, q pattern.State, p phase, first rune) {
	return s & countBits, pattern.State(s), phase(s >> phaseShift & 31), rune(s &^ countBits >> firstShift)
}

func (l *stringLexer) Step(s grammar.State, b byte) (grammar.State, bool) {
	count, q, p, first := unpack(s)
	if p == between && b >= ' ' && b < 0x80 && b != '"' && b != '\\' {
		q, count = l.automaton.ReadASCII(q, b), count+l.step
		return pack(count, q, between, 0), q != pattern.Dead && (l.lengths == nil || l.lengths.Fits(q, int(count>>grammar.CountShift)))
	}
	switch {
	case p == opening:
		return pack(0, l.automaton.Start, between, 0), b == '"'
	case p == between && b == '"':
		s = pack(count, pattern.Free, closed, 0)
		return s, l.automaton.Accepts(q) && l.Fits(s)
	case p == between:
		count += l.step
	}
	p, first, ok := narrow(p, first, b)
	switch {
	case !ok || first > unicode.MaxRune:
		return 0, false
	case p == between:
		q, first = l.automaton.Read(q, first), 0
	case p != escape && first >= phases[p].least:
		// Characters that the automaton treats alike share their states.
		if low, high := l.automaton.Alike(first); first+1<<phases[p].bits-1 <= high {
			first = max(low, phases[p].least)
		}
	}
	s = pack(count, q, p, first)
	return s, q != pattern.Dead && l.Fits(s)
}

func (l *stringLexer) Fits(s grammar.State) bool {
	_, q, p, first := unpack(s)
	count, last := int(s>>grammar.CountShift), first+1<<phases[p].bits-1
	reads := func(low, high rune) bool { return l.automaton.Reads(q, low, high, l.lengths, count) }
	switch p {
	case opening:
		return l.lengths == nil || l.lengths.Fits(l.automaton.Start, 0)
	case between:
		return l.lengths == nil || l.lengths.Fits(q, count)
	case closed:
		return l.lengths == nil || l.lengths.Holds(count)
	case escape:
		return reads(0, 0x1f) || reads('"', '"') || reads('/', '/') || reads('\\', '\\') || reads(0x7f, unicode.MaxRune)
	case hex4, hex3, hex2, hex1:
		paired := p == hex4 || p == hex3 && first == 0xd000
		return reads(first, min(last, 0x1f)) || reads(max(first, 0x7f), last) || paired && reads(0x10000, unicode.MaxRune)
	}
	return reads(max(first, phases[p].least), last)
}

func (l *stringLexer) Accepts(s grammar.State) bool {
	_, _, p, _ := unpack(s)
	return p == closed
}

func (l *stringLexer) Next(s grammar.State) string {
	switch _, _, p, _ := unpack(s); p {
	case opening:
		return `"`
	case closed:
		return ""
	}
	return grammar.AnyByte
}

func (l *stringLexer) Alike(s grammar.State) string {
	if _, q, p, _ := unpack(s); p != between || q == pattern.Free {
		return ""
	}
	return l.alike
}

func (l *stringLexer) Outline(s grammar.State) (outline grammar.Lexer, key string, counts bool) {
	_, q, p, _ := unpack(s)
	if p == opening {
		q = l.automaton.Start
	}
	if key = l.key; q == pattern.Free {
		key = l.freeKey
	}
	if l.outline == nil {
		return l, key, false
	}
	return l.outline, key, true
}
