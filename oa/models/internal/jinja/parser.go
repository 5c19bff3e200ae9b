package jinja

import "slices"

// parser makes closures of tokens.
type parser struct {
	tokens      []token // the last stays
	line, depth int
	loops       int // around the statement
	reads       map[string]bool
}

func (p *parser) peek(ahead int) token { return p.tokens[min(ahead, len(p.tokens)-1)] }

func (p *parser) next() token {
	t := p.tokens[0]
	if p.line = t.line; t.kind != endOfSource {
		p.tokens = p.tokens[1:]
	}
	return t
}

func (t token) is(texts ...string) bool {
	return (t.kind == word || t.kind == symbol) && slices.Contains(texts, t.text)
}

func (p *parser) at(texts ...string) bool { return p.peek(0).is(texts...) }

func (p *parser) accept(text string) bool {
	found := p.at(text)
	if found {
		p.next()
	}
	return found
}

func (p *parser) expect(text string) {
	if !p.accept(text) {
		fail("expected %q, got %.20q", text, p.next().text)
	}
}

func (p *parser) name() string {
	t := p.next()
	if t.kind != word {
		fail("expected a name, got %.20q", t.text)
	}
	return t.text
}

// nest bounds the parser's recursion. Its result ends the level.
func (p *parser) nest() func() {
	if p.depth++; p.depth > maxDepth {
		fail("the nesting is %w of %d levels", ErrLimit, maxDepth)
	}
	return func() { p.depth-- }
}

// commas reads items up to a closing bracket, and takes that too.
func (p *parser) commas(closer string, item func()) {
	for !p.accept(closer) {
		if item(); !p.at(closer) {
			p.expect(",")
		}
	}
}
