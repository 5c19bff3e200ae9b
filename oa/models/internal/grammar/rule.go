// Package grammar tells which tokens may continue a text that must match a rule.
//
// Rules are context-free, and their leaves are lexers, which read bytes. A [Matcher] holds the lexers that are reading at
// the end of its text, each with the stack of what must follow it. The tokens that one allows are found by walking a trie
// of the vocabulary, and are remembered. Every rule that is entered can be completed, so a text never meets a dead end.
package grammar

import (
	"slices"
	"sync/atomic"
)

// Unbounded is a count with no upper limit.
const Unbounded = -1

type kind uint8

const (
	lexeme kind = iota
	token
	sequence
	choice
	repeat
)

// Rule is a set of texts. It may be part of many others, and never changes once it is settled.
type Rule struct {
	kind        kind
	serial      uint64
	lexer       Lexer
	id          int32
	parts       []*Rule
	least, most int

	possible  bool // some text matches
	unsettled bool // it leads to a Forward rule, so that possible may yet become true
	decisive  bool // see Decisive
	tokens    bool // it leads to a Token rule
	bytes     int  // of the settled rules that it leads to
}

var serials atomic.Uint64

func made(r Rule) *Rule {
	r.serial = serials.Add(1)
	possible := 0
	for _, part := range r.parts {
		if part.possible {
			possible++
		}
		r.unsettled, r.tokens, r.bytes = r.unsettled || part.unsettled, r.tokens || part.tokens, r.bytes+part.bytes
	}
	r.possible = possible >= r.partsNeeded()
	return &r
}

// partsNeeded is how many of its parts must be possible for the rule to be.
func (r *Rule) partsNeeded() int {
	switch {
	case r.kind == choice, r.kind == repeat && r.least > 0:
		return 1
	case r.kind == sequence:
		return len(r.parts)
	}
	return 0
}

// Lexeme matches what a lexer accepts, which must be something.
func Lexeme(l Lexer) *Rule { return made(Rule{kind: lexeme, lexer: l}) }

// Token matches that token, which is then plain text nowhere in the grammar.
func Token(id int32) *Rule { return made(Rule{kind: token, id: id, tokens: true}) }

// Sequence matches each rule in turn.
func Sequence(rules ...*Rule) *Rule { return made(Rule{kind: sequence, parts: slices.Clone(rules)}) }

// Choice matches any of the rules, and nothing if there are none.
func Choice(rules ...*Rule) *Rule {
	if len(rules) == 1 {
		return rules[0]
	}
	return made(Rule{kind: choice, parts: slices.Clone(rules)})
}

// Repeat matches a rule from least to most times.
func Repeat(r *Rule, least, most int) *Rule {
	if most != Unbounded && most < least {
		return Choice()
	}
	return made(Rule{kind: repeat, parts: []*Rule{r}, least: least, most: most})
}

// Optional matches a rule or the empty text.
func Optional(r *Rule) *Rule { return Choice(r, Sequence()) }

// Forward returns a rule that can be part of its own definition, though not at its start. [Rule.Settle] must follow.
func Forward() (r *Rule, define func(*Rule)) {
	r = made(Rule{kind: choice, unsettled: true})
	return r, func(definition *Rule) { r.parts = []*Rule{definition} }
}

// Settle finds which recursive rules some finite text matches. The rule that it returns counts as that many bytes.
func (r *Rule) Settle(bytes int) *Rule {
	users, needed := map[*Rule][]*Rule{}, map[*Rule]int{}
	var found []*Rule
	for todo := []*Rule{r}; len(todo) > 0; {
		user := todo[len(todo)-1]
		if todo = todo[:len(todo)-1]; !user.unsettled {
			continue
		}
		user.unsettled, needed[user] = false, user.partsNeeded()
		for _, part := range user.parts {
			if part.possible {
				needed[user]--
			} else {
				users[part] = append(users[part], user)
			}
		}
		if todo = append(todo, user.parts...); needed[user] <= 0 && !user.possible {
			found = append(found, user)
		}
	}
	for i := 0; i < len(found); i++ {
		found[i].possible = true
		for _, user := range users[found[i]] {
			if needed[user]--; needed[user] == 0 {
				found = append(found, user)
			}
		}
	}
	return made(Rule{kind: sequence, parts: []*Rule{r}, bytes: bytes})
}

// Possible reports whether any text matches.
func (r *Rule) Possible() bool { return r.possible }

// Bytes estimates the memory of the settled rules that it leads to.
func (r *Rule) Bytes() int { return r.bytes }

// namedTokens returns the ids of its Token rules.
func (r *Rule) namedTokens(seen map[*Rule]bool) (ids []int32) {
	if !r.tokens || seen[r] {
		return nil
	}
	if seen[r] = true; r.kind == token {
		return []int32{r.id}
	}
	for _, part := range r.parts {
		ids = append(ids, part.namedTokens(seen)...)
	}
	return ids
}
