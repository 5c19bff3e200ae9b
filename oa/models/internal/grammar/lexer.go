package grammar

// State is how far a lexer has come. It starts at zero.
type State uint64

// Lexer reads one lexeme. It keeps no state of its own.
type Lexer interface {
	// Step reads a byte. It fails unless the lexeme can still be completed.
	Step(s State, b byte) (State, bool)
	// Accepts reports whether the lexeme may end.
	Accepts(s State) bool
	// Next holds at least the bytes that Step takes.
	Next(s State) string
}

// CountShift is where the state of a [Broad] lexer holds a count, such as that of a string's characters.
const CountShift = 42

// Broad is a lexer that most tokens may continue. Walking them all is slow, so the outcome serves every grammar, every
// stack and every count.
type Broad interface {
	Lexer
	// Outline returns this lexer without limits on its count. Outlines with equal keys behave alike from that state on.
	Outline(s State) (outline Lexer, key string, counts bool)
	// Alike has for each byte one that the lexeme treats the same from that state on, or is empty.
	Alike(s State) string
	// Fits reports whether a state of an outline that counts can be completed within the limits.
	Fits(s State) bool
}

// AnyByte is for a lexer's Next.
var AnyByte = func() string {
	all := make([]byte, 256)
	for b := range all {
		all[b] = byte(b)
	}
	return string(all)
}()

// Literal matches those bytes, however tokens divide them.
func Literal(text string) *Rule { return Lexeme(literal(text)) }

type literal string

func (l literal) Step(s State, b byte) (State, bool) { return s + 1, int(s) < len(l) && l[s] == b }
func (l literal) Accepts(s State) bool               { return int(s) == len(l) }
func (l literal) Next(s State) string                { return string(l[s:min(int(s)+1, len(l))]) }

// Literals matches any of the texts, at the cost of one.
func Literals(texts ...string) *Rule {
	if len(texts) == 0 {
		return Choice()
	}
	return Lexeme(literals{newTrie(texts, true)})
}

type literals struct{ *trie }

func (l literals) Step(s State, b byte) (State, bool) {
	child, found := l.child(int32(s), b)
	return State(child), found
}
func (l literals) Accepts(s State) bool { return len(l.endingAt(int32(s))) > 0 }
func (l literals) Next(s State) string  { return l.labelsBelow(int32(s)) }

// A model that has lost its way writes white space for ever, unless that is bounded.
const mostIndent = 20

var space = func() *Rule {
	texts := []string{"", " "}
	for _, indent := range []string{" ", "\t"} {
		for line := "\n"; len(line) <= 1+mostIndent; line += indent {
			texts = append(texts, line)
		}
	}
	return Literals(texts...)
}()

// Space matches nothing, one space, or a line break with an indent.
func Space() *Rule { return space }
