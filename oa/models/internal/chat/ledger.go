package chat

import "github.com/scoria-ml/scoria/internal/stoptext"

// use is what a stretch of a reply turned out to be.
type use uint8

const (
	markup use = iota
	aroundReasoning
	reasoning
	content
)

// ledger follows which tokens gave which text. A token belongs to the first reasoning or content that it has a byte of.
type ledger struct {
	tokens, drawn, taken int // the last two in bytes
	unsettled            []placedToken

	stopper           *stoptext.Stopper
	stopped           bool
	written, released int           // bytes of content, into the stopper and out of it
	waiting           []placedToken // in the stopper
}

type placedToken struct{ index, start, end int }

// note places the next token. One with part of a character has no text yet, and goes with the byte that follows.
func (l *ledger) note(bytes int, isText bool) {
	if isText || bytes > 0 {
		l.unsettled = append(l.unsettled, placedToken{l.tokens, l.drawn, l.drawn + max(bytes, 1)})
	}
	l.tokens, l.drawn = l.tokens+1, l.drawn+bytes
}

// take settles the first n bytes of the held text.
func (p *Parser) take(n int, as use) {
	text, end := p.held[:n], p.taken+n
	for n > 0 && len(p.unsettled) > 0 && p.unsettled[0].start < end {
		token := p.unsettled[0]
		if as == content {
			token.start = p.written + len(unmarked(text[:max(0, token.start-p.taken)]))
			p.waiting = append(p.waiting, token)
		} else if as != markup {
			p.piece.ReasoningTokens++
		} else if token.end > end {
			break
		}
		p.unsettled = p.unsettled[1:]
	}
	switch p.held, p.taken = p.held[n:], end; as {
	case reasoning:
		p.piece.Reasoning += unmarked(text)
	case content:
		p.release(text, false)
	default:
	}
}

// release passes content through the search for stop strings.
func (p *Parser) release(text string, last bool) {
	if p.stopped {
		return
	}
	p.written += len(unmarked(text))
	certain, stopped := p.stopper.Next(text, last)
	p.piece.Content, p.released = p.piece.Content+certain, p.released+len(certain)
	for len(p.waiting) > 0 && p.waiting[0].start < p.released {
		p.piece.ContentTokens, p.waiting = append(p.piece.ContentTokens, p.waiting[0].index), p.waiting[1:]
	}
	p.stopped, p.piece.Ended = stopped, p.piece.Ended || stopped
}

// objectScanner finds the end of a JSON object that comes in pieces.
type objectScanner struct {
	depth             int
	inString, escaped bool
}

// scan returns how much of the text is the object's.
func (s *objectScanner) scan(text string) (n int, closed bool) {
	for i := range len(text) {
		switch c := text[i]; {
		case s.escaped:
			s.escaped = false
		case s.inString:
			s.inString, s.escaped = c != '"', c == '\\'
		case c == '"':
			s.inString = true
		case c == '{':
			s.depth++
		case c == '}':
			if s.depth--; s.depth <= 0 {
				return i + 1, true
			}
		}
	}
	return len(text), false
}
