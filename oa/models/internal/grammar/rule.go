// Package grammar tells which tokens may continue a text that must match a rule.
package grammar

// Unbounded is a count with no upper limit.
const Unbounded = -1

type kind uint8

const (
	literal kind = iota
	token
	sequence
	choice
	repeat
	text
)

// Rule is a set of texts. It never changes, and may be part of many others.
type Rule struct {
	kind        kind
	text        string
	id          int32
	parts       []*Rule
	least, most int
	triggers    []string
}

// Literal matches those bytes, however tokens divide them.
func Literal(text string) *Rule { return &Rule{kind: literal, text: text} }

// Token matches that token, which is then plain text nowhere in the grammar.
func Token(id int32) *Rule { return &Rule{kind: token, id: id} }

// Sequence matches each rule in turn.
func Sequence(rules ...*Rule) *Rule { return &Rule{kind: sequence, parts: rules} }

// Choice matches any of the rules.
func Choice(rules ...*Rule) *Rule { return &Rule{kind: choice, parts: rules} }

// Repeat matches a rule from least to most times.
func Repeat(r *Rule, least, most int) *Rule {
	return &Rule{kind: repeat, parts: []*Rule{r}, least: least, most: most}
}

// Optional matches a rule or nothing.
func Optional(r *Rule) *Rule { return Repeat(r, 0, 1) }

// Space matches a little white space, or none.
func Space() *Rule { return Repeat(Choice(Literal(" "), Literal("\n")), 0, 2) }

// TextWithout matches any text that holds none of the triggers.
func TextWithout(triggers ...string) *Rule { return &Rule{kind: text, triggers: triggers} }
