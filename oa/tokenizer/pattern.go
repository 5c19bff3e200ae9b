package tokenizer

import (
	"errors"
	"fmt"
	"regexp"
	"strings"
)

type patternConfig struct{ String, Regex string }

func (c patternConfig) build() (finder, error) {
	if scan := scanners[c.Regex]; scan != nil {
		return scan, nil
	}
	if c.Regex == "" && c.String != "" {
		return findString(c.String), nil
	}
	pattern := c.Regex
	find, err := compilePattern(pattern)
	if err != nil {
		return nil, unsupported("the pattern `%s` (%v)", pattern, err)
	}
	return find, nil
}

// compilePattern runs an Oniguruma pattern on package regexp, which never backtracks without bound: a backtracking
// engine needs quadratic time for a pattern as plain as \p{Lu}*\p{Ll}+ on a run of capitals. That package has no
// look-ahead, so one that ends an alternative is matched as ordinary text, after a group that marks the true end.
func compilePattern(pattern string) (finder, error) {
	alternatives, err := translate(pattern)
	if err != nil {
		return nil, err
	}
	var bodies, wholes []string
	for _, a := range alternatives {
		bodies, wholes = append(bodies, a.body), append(wholes, a.body+a.lookAhead)
	}
	plain, err := regexp.Compile(strings.Join(bodies, "|"))
	if err != nil {
		return nil, err
	}
	if plain.MatchString("") {
		return nil, errors.New("it matches empty text")
	}
	compiled, err := regexp.Compile(strings.Join(wholes, "|"))
	if err != nil {
		return nil, err
	}
	return func(text string) (int, int) {
		match := compiled.FindStringSubmatchIndex(text)
		if match == nil {
			return len(text), len(text)
		}
		for _, mark := range match[2:] {
			if mark > match[0] {
				return match[0], mark
			}
		}
		return match[0], match[1]
	}, nil
}

type alternative struct{ body, lookAhead string }

// An atom is an escape, a class, the opening of a group or one character.
const escapeSyntax = `\\[pPx]\{[^}]*\}|\\u[[:xdigit:]]{4}|\\.`

var (
	atomSyntax   = regexp.MustCompile(`(?s)` + escapeSyntax + `|\[\^?\]?(?:\\.|[^\]\\])*\]|\(\?(?:i:|.)|\{,|.`)
	memberSyntax = regexp.MustCompile(`(?s)` + escapeSyntax + `|&&|.`)
)

// translate rewrites a pattern in package regexp's syntax, and refuses what that lacks or reads otherwise.
func translate(pattern string) ([]alternative, error) {
	atoms := atomSyntax.FindAllString(pattern, -1)
	alternatives, depth := []alternative{{}}, 0
	var body strings.Builder
	for i := 0; i < len(atoms); i++ {
		current := &alternatives[len(alternatives)-1]
		switch atom := atoms[i]; {
		case atom == "|" && depth == 0:
			current.body = body.String()
			body.Reset()
			alternatives = append(alternatives, alternative{})
		case atom == "(?=" || atom == "(?!":
			if depth > 0 || i+2 >= len(atoms) || atoms[i+2] != ")" || i+3 < len(atoms) && atoms[i+3] != "|" {
				return nil, errors.New("a look-ahead must be one character or class at the end of an alternative")
			}
			var err error
			if current.lookAhead, err = translateLookAhead(atoms[i+1], atom == "(?!"); err != nil {
				return nil, err
			}
			i += 2
		default:
			translated, err := translateAtom(atom)
			if err != nil {
				return nil, err
			}
			body.WriteString(translated)
			if atom[0] == '(' {
				depth++
			} else if atom == ")" {
				depth--
			}
		}
	}
	alternatives[len(alternatives)-1].body = body.String()
	return alternatives, nil
}

func translateLookAhead(atom string, negative bool) (string, error) {
	if strings.Contains(".^$|*+?()", atom[:1]) {
		return "", fmt.Errorf("it looks ahead for %s", atom)
	}
	if atom[0] != '[' {
		atom = "[" + atom + "]"
	}
	class, err := translateClass(atom)
	if err != nil || !negative {
		return "()" + class, err
	}
	if members, negated := strings.CutPrefix(class, "[^"); negated {
		return `()(?:\z|[` + members + ")", nil
	}
	return `()(?:\z|[^` + class[1:] + ")", nil
}

func translateAtom(atom string) (string, error) {
	switch {
	case atom == "(" || atom == "(?:":
		return "(?:", nil
	case atom == "(?i:":
		return atom, nil
	case atom[0] == '(' || atom == "^" || atom == "$" || atom == "{,":
		return "", fmt.Errorf("it uses %s", atom)
	case atom[0] == '\\':
		return translateClass("[" + atom + "]")
	case atom[0] == '[':
		return translateClass(atom)
	}
	return atom, nil
}

// classEscapes are those that cover only ASCII in package regexp.
var classEscapes = map[string]string{
	`\s`: `\t-\r\x{85}\p{Z}`,
	`\S`: `\x00-\x08\x0e-\x1f!-\x{84}\x{86}-\x{9f}\x{a1}-\x{167f}\x{1681}-\x{1fff}\x{200b}-\x{2027}\x{202a}-\x{202e}` +
		`\x{2030}-\x{205e}\x{2060}-\x{2fff}\x{3001}-\x{10ffff}`,
	`\d`: `\p{Nd}`,
	`\D`: `\P{Nd}`,
}

func translateClass(class string) (string, error) {
	if len(class) < len("[a]") {
		return "", errors.New("a class is not closed")
	}
	var translated strings.Builder
	for _, member := range memberSyntax.FindAllString(class[1:], -1) {
		switch {
		case classEscapes[member] != "":
			member = classEscapes[member]
		case len(member) == len(`\u0000`) && strings.HasPrefix(member, `\u`):
			member = `\x{` + member[2:] + "}"
		case member == "[" || member == "&&" || len(member) == 2 && member[0] == '\\' && strings.Contains("wWpPQ", member[1:]):
			return "", fmt.Errorf("it uses %s", member)
		}
		translated.WriteString(member)
	}
	return "[" + translated.String(), nil
}
