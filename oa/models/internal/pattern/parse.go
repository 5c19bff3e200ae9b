package pattern

import (
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"sync"

	"github.com/scoria-ml/scoria/oa/models/internal/work"
)

const mostDepth = 100

type parser struct {
	rest   string
	budget *work.Budget
	err    error
}

func (p *parser) fail(format string, arguments ...any) {
	if p.rest = ""; p.err == nil {
		p.err = fmt.Errorf(format, arguments...)
	}
}

// ErrTooLarge is the error of a pattern that needs too many states or too much work.
var ErrTooLarge = errors.New("its automaton is too large")

func (p *parser) spend(steps int) {
	if !p.budget.Spend(steps) {
		p.fail("%w", ErrTooLarge)
	}
}

func (p *parser) take(prefix string) (found bool) {
	p.rest, found = strings.CutPrefix(p.rest, prefix)
	return found
}

// match takes what an anchored expression finds, and returns its groups.
func (p *parser) match(r *regexp.Regexp) []string {
	groups := r.FindStringSubmatch(p.rest)
	if groups != nil {
		p.rest = p.rest[len(groups[0]):]
	}
	return groups
}

func (p *parser) alternatives(depth int) *syntax {
	if depth > mostDepth {
		p.fail("its groups nest more than %d deep", mostDepth)
	}
	var each []*syntax
	for more := true; more; more = p.take("|") {
		var parts []*syntax
		for p.spend(work.Allocation); p.rest != "" && p.rest[0] != '|' && p.rest[0] != ')'; p.spend(work.Allocation) {
			parts = append(parts, p.quantified(p.atom(depth)))
		}
		each = append(each, compound(concatenation, parts...))
	}
	return compound(alternation, each...)
}

var (
	counts    = regexp.MustCompile(`^\{(\d*)(,?)(\d*)\}`)
	groupName = regexp.MustCompile(`^\?P?<[\pL_$][\pL\d_$]*>`)
)

func (p *parser) quantified(atom *syntax) *syntax {
	least, most := 0, Unbounded
	switch {
	case p.take("*"):
	case p.take("+"):
		least = 1
	case p.take("?"):
		most = 1
	case strings.HasPrefix(p.rest, "{") && counts.MatchString(p.rest):
		groups := p.match(counts)
		if least = count(groups[1]); groups[2] == "" {
			most = least
		} else if groups[3] != "" {
			most = count(groups[3])
		}
		if groups[1] == "" || least > most {
			p.fail("%.30s is no count", groups[0])
		}
	default:
		return atom
	}
	p.take("?") // a lazy quantifier finds the same strings
	return &syntax{operator: repetition, parts: []*syntax{atom}, least: least, most: most}
}

func count(digits string) int {
	n, _ := strconv.Atoi(digits) // the largest int if it is larger
	return min(n, Unbounded)
}

func (p *parser) atom(depth int) *syntax {
	switch {
	case p.take("^"):
		return compound(textStart)
	case p.take("$"):
		return compound(textEnd)
	case p.take(`\b`):
		return wordBoundary()
	case p.take(`\B`):
		return compound(negation, wordBoundary())
	case p.take("."):
		return &syntax{class: dot}
	case p.take("["):
		return &syntax{class: p.bracket()}
	case p.take("("):
		group := p.group(depth + 1)
		if !p.take(")") {
			p.fail("a ( is not closed")
		}
		return group
	case strings.Contains("*+?", p.rest[:1]) || p.rest[0] == '{' && counts.MatchString(p.rest):
		p.fail("a %c has nothing to repeat", p.rest[0])
		return compound(concatenation)
	}
	c, _ := p.member()
	return &syntax{class: c}
}

func (p *parser) group(depth int) *syntax {
	behind := func() *syntax {
		inner := p.alternatives(depth)
		if inner.operator != character {
			p.fail("a lookbehind at more than one character cannot be enforced")
		}
		return &syntax{operator: lookbehind, class: inner.class}
	}
	switch {
	case p.take("?="):
		return compound(lookahead, p.alternatives(depth))
	case p.take("?!"):
		return compound(negation, compound(lookahead, p.alternatives(depth)))
	case p.take("?<="):
		return behind()
	case p.take("?<!"):
		return compound(negation, behind())
	case !p.take("?:") && p.match(groupName) == nil && strings.HasPrefix(p.rest, "?"):
		p.fail("a group that starts with (%.2s cannot be enforced", p.rest)
	}
	return p.alternatives(depth)
}

var wordBoundary = sync.OnceValue(func() *syntax {
	word := shorthands()['w']
	before, after := &syntax{operator: lookbehind, class: word}, compound(lookahead, &syntax{class: word})
	return compound(alternation,
		compound(concatenation, before, compound(negation, after)), compound(concatenation, compound(negation, before), after))
})
