package chat

import (
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/scoria-ml/scoria/internal/stoptext"
	"github.com/scoria-ml/scoria/oa/tokenizer"
)

type state uint8

const (
	atOpening state = iota // reasoning may begin
	inReasoning
	inAnswer
	inHeader // of a message in a channel
	beforeCall
	inArguments
)

// Piece is what one token settles.
type Piece struct {
	Reasoning, Content string
	Calls              []CallPiece
	ContentTokens      []int // the tokens of the content, counted from the reply's first
	ReasoningTokens    int
	Ended              bool // by a token that ends a turn, or by a stop string
}

// CallPiece has a name if it begins a call.
type CallPiece struct {
	Index           int
	Name, Arguments string
}

// Parser takes one reply apart. It holds back text until it knows what that is.
//
// In that text a control token is a mark with bytes that no UTF-8 has, so its spelling by other tokens is not mistaken
// for it.
type Parser struct {
	*Shape
	stream    *tokenizer.Stream
	ignoreEnd bool
	marks     map[int32]string

	thoughtOpen, headerEnd string
	reasoningEnds          []string
	answerEnds, heads      patterns

	state  state
	trim   bool // the state's leading space is still to be dropped
	held   string
	piece  Piece
	calls  int
	object objectScanner
	ledger
}

// patterns are marked texts. One with a name begins that tool's arguments.
type patterns struct{ texts, names []string }

// NewParser starts the reply to a prompt.
func (s *Shape) NewParser(prompt []int32, ignoreEnd bool) *Parser {
	p := &Parser{Shape: s, stream: s.tokenizer.NewStream(true), ignoreEnd: ignoreEnd, marks: map[int32]string{}, state: s.start}
	p.stopper, p.trim = stoptext.New(s.Stop), s.start == inReasoning || s.Answer != nil
	if s.Continue { // the first token keeps its leading space
		for _, id := range prompt {
			p.stream.Next(id)
		}
	}
	switch {
	case s.style.channels:
		p.headerEnd, p.reasoningEnds = p.marked(messageStart), []string{p.marked(messageEnd)}
		p.answerEnds = patterns{p.reasoningEnds, []string{""}}
		p.marked("<|start|><|channel|><|constrain|>") // they end a tool's name
		return p
	case s.start != inAnswer:
		p.thoughtOpen, p.reasoningEnds = p.marked(s.thought.open), []string{p.marked(s.thought.close)}
	}
	if len(s.Callable) > 0 {
		bare, names := s.bareHeads()
		p.answerEnds = p.patterns(append(bare, s.style.openers...), append(names, make([]string, len(s.style.openers))...))
		p.heads = p.patterns(s.heads(""))
	}
	return p
}

func (p *Parser) patterns(texts, names []string) patterns {
	for i, text := range texts {
		texts[i] = p.marked(text)
	}
	return patterns{texts, names}
}

// marked spells a pattern as the held text would. Out of place, a mark reads as its token does anywhere else.
func (p *Parser) marked(pattern string) (text string) {
	p.parts(pattern, func(plain string) { text += plain }, func(id int32) {
		if p.marks[id] == "" {
			p.marks[id] = "\xf8" + strings.Repeat("\xfa", len(p.marks)) + p.tokenizer.Decode([]int32{id}, true) + "\xf9"
		}
		text += p.marks[id]
	})
	return text
}

func unmarked(text string) string { return strings.ToValidUTF8(text, "") }

// Called reports whether the reply has a call.
func (p *Parser) Called() bool { return p.calls > 0 }

// Next takes a token. It is an end if the model's settings say so, and the last if no other follows.
func (p *Parser) Next(id int32, end, last bool) Piece {
	p.piece = Piece{Ended: end || !p.ignoreEnd && slices.Contains(p.ends, id)}
	last = last || p.piece.Ended
	var text string
	switch {
	case p.piece.Ended:
	case p.marks[id] != "":
		text = p.stream.Flush() + p.marks[id]
	case p.tokenizer.IsSpecial(id):
		spelling, _ := p.tokenizer.Token(id)
		text = p.stopper.Mark(spelling)
	default:
		text = p.stream.Next(id)
	}
	if last {
		text += p.stream.Flush()
	}
	p.note(len(text), !p.piece.Ended && !p.tokenizer.IsSpecial(id))
	p.held += text
	for changed := true; changed && !p.stopped; {
		changed = p.step(last)
	}
	if last {
		p.release("", true)
	}
	return p.piece
}

// step reads on in the held text, and reports whether the state changed.
func (p *Parser) step(last bool) bool {
	if p.trim {
		p.take(len(p.held)-len(strings.TrimLeftFunc(p.held, unicode.IsSpace)), markup)
		if p.trim = p.held == ""; p.trim {
			return false
		}
	}
	before := p.state
	switch p.state {
	case atOpening:
		p.opening(last)
	case inReasoning:
		p.inReasoning(last)
	case inAnswer:
		p.inAnswer(last)
	case inHeader:
		p.header(last)
	case beforeCall:
		if at, which := find(p.held, p.heads.texts, true); which >= 0 {
			p.take(at+len(p.heads.texts[which]), markup)
			p.beginCall(p.heads.names[which])
		}
	case inArguments:
		p.arguments()
	}
	return p.state != before
}

// find returns the place of the first pattern in the text. Without one, it returns -1 and how much of the text is
// certain to begin none.
func find(text string, patterns []string, last bool) (at, which int) {
	at, which = len(text), -1
	for i, pattern := range patterns {
		if place := strings.Index(text, pattern); place >= 0 && place < at {
			at, which = place, i
		}
	}
	for i := 0; which < 0 && !last && i < len(patterns); i++ {
		for place := max(0, len(text)-len(patterns[i])); place < at; place++ {
			if strings.HasPrefix(patterns[i], text[place:]) {
				at = place
			}
		}
	}
	return at, which
}

func (p *Parser) opening(last bool) {
	switch rest := strings.TrimLeftFunc(p.held, unicode.IsSpace); {
	case strings.HasPrefix(rest, p.thoughtOpen):
		p.take(len(p.held)-len(rest)+len(p.thoughtOpen), aroundReasoning)
		p.state, p.trim = inReasoning, true
	case last || !strings.HasPrefix(p.thoughtOpen, rest):
		p.state = inAnswer
	}
}

// beforeSpace is where the space begins that the first n bytes end with.
func (p *Parser) beforeSpace(n int) int {
	return len(strings.TrimRightFunc(p.held[:n], unicode.IsSpace))
}

func (p *Parser) inReasoning(last bool) {
	at, which := find(p.held, p.reasoningEnds, last)
	words := p.beforeSpace(at)
	if p.take(words, reasoning); which < 0 {
		return
	}
	p.take(at-words+len(p.reasoningEnds[which]), aroundReasoning)
	if p.state, p.trim = inAnswer, true; p.style.channels {
		p.state, p.trim = inHeader, false
	}
}

func (p *Parser) inAnswer(last bool) {
	at, which := find(p.held, p.answerEnds.texts, last)
	if p.Answer != nil && at > 0 { // a formatted answer has begun, and its strings may hold anything
		p.answerEnds, at, which = patterns{}, len(p.held), -1
	}
	words := at
	if len(p.heads.texts) > 0 && (which >= 0 || !last) { // the space before a call is no part of the answer
		words = p.beforeSpace(at)
	}
	if p.take(words, content); which < 0 || p.stopped {
		return
	}
	p.take(at-words+len(p.answerEnds.texts[which]), markup)
	switch name := p.answerEnds.names[which]; {
	case p.style.channels:
		p.state = inHeader
	case name == "":
		p.state = beforeCall
	default:
		p.beginCall(name)
	}
}

var recipient = regexp.MustCompile(`to=(?:functions\.)?([\w.:-]*)`)

func (p *Parser) header(last bool) {
	header, _, whole := strings.Cut(p.held, p.headerEnd)
	if !whole {
		if last && p.taken == 0 && !strings.Contains(header, "\xf8") { // the model wrote no header
			p.state = inAnswer
		}
		return
	}
	to, kind := recipient.FindStringSubmatch(header), markup
	switch {
	case to != nil && slices.ContainsFunc(p.Callable, func(tool Callable) bool { return tool.Name == to[1] }):
		p.beginCall(to[1])
	case to != nil || strings.Contains(header, "analysis"):
		p.state, kind = inReasoning, aroundReasoning
	default:
		p.state, p.trim = inAnswer, p.Answer != nil
	}
	p.take(len(header)+len(p.headerEnd), kind)
}

func (p *Parser) beginCall(name string) {
	if p.release("", true); p.stopped {
		return
	}
	p.piece.Calls = append(p.piece.Calls, CallPiece{Index: p.calls, Name: name})
	p.state, p.trim, p.object = inArguments, true, objectScanner{}
	p.calls++
}

func (p *Parser) arguments() {
	n, closed := p.object.scan(p.held)
	if closed {
		p.state = beforeCall
	}
	text := unmarked(p.held[:n])
	if p.take(n, markup); text == "" {
		return
	}
	if len(p.piece.Calls) == 0 {
		p.piece.Calls = []CallPiece{{Index: p.calls - 1}}
	}
	p.piece.Calls[len(p.piece.Calls)-1].Arguments += text
}
