package jinja

import (
	"regexp"
	"strconv"
	"strings"
	"unicode"
)

type tokenKind uint8

const (
	endOfSource tokenKind = iota
	data                  // text outside the tags
	word                  // a name or a keyword
	literal               // a string or a number
	symbol                // an operator, or the delimiter of a tag
)

type token struct {
	kind  tokenKind
	text  string
	value Value // of a literal
	line  int
}

var (
	tagStart      = regexp.MustCompile(`\{[{%#][-+]?`)
	rawStart      = regexp.MustCompile(`^\s*raw\s*(-%\}\s*|%\})`)
	rawEnd        = regexp.MustCompile(`(\{%[-+]?)\s*endraw\s*([-+]?%\})`)
	wordPattern   = regexp.MustCompile(`^[\pL_][\pL\pN_]*`)
	digitsPattern = regexp.MustCompile(`^\d+(_\d+)*`)
	numberPattern = regexp.MustCompile(`^(?i:0[xob][\da-f_]+|\d+(_\d+)*(\.\d+(_\d+)*)?(e[-+]?\d+)?)`)
	stringPattern = regexp.MustCompile(`^(?s:'([^'\\]|\\.)*'|"([^"\\]|\\.)*")`)
	symbolPattern = regexp.MustCompile(`^(//|\*\*|[=!<>]=|[-+*/%~\[\](){}<>=.:|,])`)
	newlines      = strings.NewReplacer("\r\n", "\n", "\r", "\n")
)

// isSpace is Python's idea of white space.
func isSpace(r rune) bool { return unicode.IsSpace(r) || r >= 0x1c && r <= 0x1f }

type lexer struct {
	source string
	at     int
	line   *int
	tokens []token
}

func lex(source string, line *int) []token {
	l := &lexer{source: strings.TrimSuffix(newlines.Replace(source), "\n"), line: line}
	for {
		tag := tagStart.FindStringIndex(l.rest())
		if tag == nil {
			l.data(len(l.rest()), "{{")
			return append(l.tokens, token{line: *line})
		}
		opener := l.rest()[tag[0]:tag[1]]
		l.data(tag[0], opener)
		l.skip(len(opener))
		switch {
		case opener[1] == '#':
			l.comment()
		case opener[1] == '{':
			l.tag("{{", "}}")
		case rawStart.MatchString(l.rest()):
			l.raw()
		default:
			l.tag("{%", "%}")
		}
	}
}

func (l *lexer) rest() string { return l.source[l.at:] }

func (l *lexer) skip(n int) {
	*l.line += strings.Count(l.rest()[:n], "\n")
	l.at += n
}

func (l *lexer) skipSpace() { l.skip(len(l.rest()) - len(strings.TrimLeftFunc(l.rest(), isSpace))) }

func (l *lexer) emit(kind tokenKind, text string, value Value) {
	l.tokens = append(l.tokens, token{kind, text, value, *l.line})
}

// data takes the n bytes before a tag, less the space that the tag strips.
func (l *lexer) data(n int, opener string) {
	text := l.rest()[:n]
	lastLine := strings.LastIndexByte(text, '\n') + 1
	startsLine := lastLine > 0 || l.at == 0 || l.source[l.at-1] == '\n'
	switch {
	case strings.HasSuffix(opener, "-"):
		text = strings.TrimRightFunc(text, isSpace)
	case (opener == "{%" || opener == "{#") && startsLine && strings.TrimLeftFunc(text[lastLine:], isSpace) == "":
		text = text[:lastLine]
	}
	if text != "" {
		l.emit(data, text, nil)
	}
	l.skip(n)
}

// close takes the end of a tag, and the space that it strips.
func (l *lexer) close(closer string) {
	switch l.skip(len(closer)); {
	case closer[0] == '-':
		l.skipSpace()
	case (closer == "%}" || closer == "#}") && strings.HasPrefix(l.rest(), "\n"):
		l.skip(1)
	}
}

func (l *lexer) comment() {
	body, _, closed := strings.Cut(l.rest(), "#}")
	if !closed {
		fail("a comment never ends")
	}
	sign := ""
	if strings.HasSuffix(body, "-") || strings.HasSuffix(body, "+") {
		sign = body[len(body)-1:]
	}
	l.skip(len(body) - len(sign))
	l.close(sign + "#}")
}

func (l *lexer) raw() {
	l.skip(len(rawStart.FindString(l.rest())))
	rest := l.rest()
	end := rawEnd.FindStringSubmatchIndex(rest)
	if end == nil {
		fail("a raw block never ends")
	}
	l.data(end[0], rest[end[2]:end[3]])
	l.skip(end[4] - end[0])
	l.close(rest[end[4]:end[5]])
}

func (l *lexer) tag(opener, closer string) {
	l.emit(symbol, opener, nil)
	closers := []string{closer, "-" + closer, "+" + closer}
	for open := 0; ; {
		l.skipSpace()
		for _, end := range closers {
			if open <= 0 && strings.HasPrefix(l.rest(), end) {
				l.emit(symbol, closer, nil)
				l.close(end)
				return
			}
		}
		switch l.inTag() {
		case "(", "[", "{":
			open++
		case ")", "]", "}":
			open--
		}
	}
}

func (l *lexer) inTag() (text string) {
	rest, numbers := l.rest(), numberPattern
	if l.source[l.at-1] == '.' { // x.0.1 is two subscripts
		numbers = digitsPattern
	}
	if text = wordPattern.FindString(rest); text != "" {
		l.emit(word, text, nil)
	} else if text = symbolPattern.FindString(rest); text != "" {
		l.emit(symbol, text, nil)
	} else if text = stringPattern.FindString(rest); text != "" {
		l.emit(literal, text, Own(unescape(text[1:len(text)-1])))
	} else if text = numbers.FindString(rest); text != "" {
		l.emit(literal, text, parseNumber(text))
	} else if rest == "" {
		fail("a tag never ends")
	} else {
		fail("unexpected %.10q", rest)
	}
	l.skip(len(text))
	return text
}

func parseNumber(text string) Value {
	if n, err := strconv.ParseInt(text, 0, 0); err == nil {
		return int(n)
	}
	f, err := strconv.ParseFloat(strings.ReplaceAll(text, "_", ""), 64)
	if err != nil || !strings.ContainsAny(text, ".eE") {
		fail("the number %.30s is out of range", text)
	}
	return f
}

// unescape reads Python's escapes, which keeps the backslash of an unknown one.
func unescape(text string) string {
	var out strings.Builder
	for {
		before, after, found := strings.Cut(text, `\`)
		if out.WriteString(before); !found {
			return out.String()
		}
		octal := min(3, len(after)-len(strings.TrimLeft(after, "01234567")))
		r, _, rest, err := strconv.UnquoteChar(text[len(before):], '"')
		switch {
		case octal > 0:
			code, _ := strconv.ParseInt(after[:octal], 8, 32)
			r, rest = rune(code), after[octal:]
		case after[0] == '\n':
			text = after[1:]
			continue
		case after[0] == '\'':
			r, rest = '\'', after[1:]
		case err != nil && strings.Contains("xuUN", after[:1]):
			fail("cannot read the escape \\%.9s", after)
		case err != nil:
			r, rest = '\\', after
		}
		out.WriteRune(r)
		text = rest
	}
}
