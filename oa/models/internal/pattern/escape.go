package pattern

import (
	"cmp"
	"regexp"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf16"
	"unicode/utf8"
)

// several stands for a member of a class that is no single character.
const several rune = -1

func single(r rune) class { return plainClass(set{{r, r}}) }

// bracket reads a class after its [.
func (p *parser) bracket() (c class) {
	negated := p.take("^")
	for !p.take("]") {
		if p.rest == "" {
			p.fail("a [ is not closed")
			return c
		}
		if strings.HasPrefix(p.rest, "[:") && posixClass.MatchString(p.rest) {
			p.fail("%s is not ECMA-262", posixClass.FindString(p.rest))
			return c
		}
		member, low := p.member()
		if rest := p.rest; len(rest) > 1 && rest[0] == '-' && rest[1] != ']' && low != several {
			p.take("-")
			switch _, high := p.member(); {
			case p.err != nil:
			case high == several: // as in [+-\d], the dash is itself
				p.rest = rest
			case high < low:
				p.fail("the range %c-%c is backwards", low, high)
			default:
				member = plainClass(set{{low, high}})
			}
		}
		for dialect := range c {
			c[dialect] = append(c[dialect], member[dialect]...)
			p.spend(len(member[dialect]))
		}
	}
	if c = (class{union(c[0]), union(c[1]), union(c[2])}); negated {
		return c.complement()
	}
	return c
}

var (
	posixClass    = regexp.MustCompile(`^\[:[a-z]{4,6}:\]`)
	surrogatePair = regexp.MustCompile(`^u([dD][89abAB][[:xdigit:]]{2})\\u([dD][c-fC-F][[:xdigit:]]{2})`)
	hexEscape     = regexp.MustCompile(`^(?:x([[:xdigit:]]{2})|u([[:xdigit:]]{4})|u\{(10[[:xdigit:]]{4}|0?[[:xdigit:]]{1,5})\})`)
	controlEscape = regexp.MustCompile(`^c[A-Za-z]`)
	property      = regexp.MustCompile(`^([pP])(?:\{(?:(?:Script|sc|General_Category|gc)=)?(\w{1,40})\}|([A-Z]))`)
	controls      = map[rune]rune{'0': 0, 'b': '\b', 't': '\t', 'n': '\n', 'v': '\v', 'f': '\f', 'r': '\r'}
)

// member reads a character or an escape.
func (p *parser) member() (class, rune) {
	escaped := p.take(`\`)
	if escaped {
		if r, found := p.numbered(); found {
			return single(r), r
		}
		if groups := p.match(property); groups != nil {
			return p.property(groups[2]+groups[3], groups[1] == "P"), several
		}
	}
	r, length := utf8.DecodeRuneInString(p.rest)
	p.rest = p.rest[length:]
	if !escaped {
		return single(r), r
	}
	if c, found := shorthands()[r]; found {
		return c, several
	}
	control, found := controls[r]
	switch {
	case length == 0:
		p.fail(`it ends with a \`)
	case r == '0' && p.rest != "" && '0' <= p.rest[0] && p.rest[0] <= '9':
		p.fail("an octal escape is not ECMA-262")
	case found:
		r = control
	case r == 'k' || unicode.IsDigit(r):
		p.fail("a backreference cannot be enforced")
	case r < utf8.RuneSelf && unicode.IsLetter(r):
		p.fail(`\%c is no escape of ECMA-262, or is incomplete`, r)
	}
	return single(r), r
}

// numbered reads an escape that gives a character's number.
func (p *parser) numbered() (rune, bool) {
	hex := func(digits string) rune {
		n, _ := strconv.ParseInt(digits, 16, 32) // the expressions let only hexadecimal digits through
		return rune(n)
	}
	if groups := p.match(surrogatePair); groups != nil {
		return utf16.DecodeRune(hex(groups[1]), hex(groups[2])), true
	}
	if groups := p.match(hexEscape); groups != nil {
		return hex(groups[1] + groups[2] + groups[3]), true
	}
	if groups := p.match(controlEscape); groups != nil {
		return rune(groups[0][1] % 32), true
	}
	return 0, false
}

func (p *parser) property(name string, negated bool) class {
	table := cmp.Or(unicode.Categories[cmp.Or(unicode.CategoryAliases[name], name)], unicode.Scripts[name], unicode.Properties[name])
	if table == nil {
		p.fail("the Unicode property %s is unknown", name)
		return class{}
	}
	c := plainClass(setOf("", table))
	if p.spend(len(c[0])); negated {
		return c.complement()
	}
	return c
}
