package grammar

import (
	"slices"
	"sync"

	"github.com/scoria-ml/scoria/oa/models/internal/work"
)

const mostParserBytes = 4 << 20

// Parser joins a rule with a vocabulary, and remembers what its matchers find. It is safe for concurrent use.
type Parser struct {
	vocabulary *Vocabulary
	rule       *Rule
	named      []int32

	mutex sync.Mutex
	stacks
	start     *stack
	narrow    map[item][]int32
	crossings map[crossingKey][]crossing

	walked  *trie
	ids     []int32 // what a walk has found
	crossed map[place]bool
	scratch mask
}

// crossing is the tokens that end a broad lexeme in one state, and go on with what follows it.
type crossing struct {
	end State
	ids []int32
}

type crossingKey struct {
	tableKey
	next *stack
}

type place struct {
	node int32
	next *stack
}

// NewParser is cheap: the work is done as texts need it.
func NewParser(r *Rule, v *Vocabulary) *Parser {
	p := &Parser{vocabulary: v, rule: r, named: slices.DeleteFunc(r.namedTokens(map[*Rule]bool{}), v.lacks)}
	p.forget()
	p.start = p.newStack(item{r, 0, p.newStack(item{}, nil)}, nil)
	return p
}

// Bytes estimates the memory that the parser keeps alive.
func (p *Parser) Bytes() int {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	return 4096 + p.rule.bytes + p.bytes + 8*len(p.scratch)
}

func (p *Parser) forget() {
	p.stacks.forget()
	p.narrow, p.crossings, p.crossed = map[item][]int32{}, map[crossingKey][]crossing{}, map[place]bool{}
}

// withBudget runs f at a text's expense, and reports whether its budget sufficed.
func (p *Parser) withBudget(budget *work.Budget, f func()) bool {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	p.budget = *budget
	f()
	p.walked, *budget = nil, p.budget
	if p.budget.Spent() || p.bytes > mostParserBytes {
		p.forget()
	}
	return !p.budget.Spent()
}

// allow adds the tokens whose first byte a lexeme reads.
func (p *Parser) allow(to mask, it item) {
	if broad, ok := it.rule.lexer.(Broad); ok {
		p.allowBroad(to, broad, it)
		return
	}
	ids, found := p.narrow[it]
	if !found {
		p.walked, p.ids = p.vocabulary.trie, p.ids[:0]
		clear(p.crossed)
		p.descend(0, it)
		ids = slices.Clone(p.ids)
		p.narrow[it] = ids
		p.bytes += 64 + 4*len(ids)
	}
	p.budget.Spend(1 + len(ids)/16)
	to.add(ids...)
}

func (p *Parser) allowBroad(to mask, l Broad, it item) {
	outline, name, counts := l.Outline(it.state)
	key, count := tableKey{name, it.state & positionBits}, it.state&^positionBits
	t := p.vocabulary.table(key, outline, l.Alike(it.state), counts, &p.budget)
	p.budget.Spend(len(to)/16 + len(t.groups))
	if !counts {
		t.inside.addTo(to)
	} else {
		if p.scratch == nil {
			p.scratch = newMask(len(p.vocabulary.texts))
		}
		t.addFitting(to, p.scratch, l, count)
	}
	for _, c := range p.crossingsOf(t, crossingKey{key, it.next}) {
		if !counts || l.Fits(c.end+count) {
			to.add(c.ids...)
		}
	}
}

func (p *Parser) crossingsOf(t *table, key crossingKey) []crossing {
	crossings, found := p.crossings[key]
	if found || len(t.exits) == 0 {
		return crossings
	}
	clear(p.crossed)
	p.walked = p.vocabulary.condensed(t.alike, &p.budget)
	following := p.expand(key.next).items
	for _, e := range t.exits {
		p.ids = p.ids[:0]
		if p.descendAll(e.node, following); len(p.ids) == 0 {
			continue
		}
		i := slices.IndexFunc(crossings, func(c crossing) bool { return c.end == e.end })
		if i < 0 {
			i, crossings = len(crossings), append(crossings, crossing{end: e.end})
		}
		crossings[i].ids = append(crossings[i].ids, p.ids...)
		p.bytes += 8 * len(p.ids)
	}
	p.crossings[key] = crossings
	p.bytes += 96 + 32*len(crossings)
	return crossings
}

func (p *Parser) descendAll(node int32, items []item) {
	for _, it := range items {
		if it.rule.kind == lexeme {
			p.descend(node, it)
		}
	}
}

// descend gathers the tokens below a node whose next byte the lexeme reads.
func (p *Parser) descend(node int32, it item) {
	t := p.walked
	wanted, present := it.rule.lexer.Next(it.state), t.labelsBelow(node)
	if !p.budget.Spend(1 + min(len(wanted), len(present))/4) {
		return
	}
	if len(wanted) >= len(present) {
		for i := range len(present) {
			p.step(t.nodes[node].first+int32(i), it)
		}
		return
	}
	for i := range len(wanted) {
		if child, found := t.child(node, wanted[i]); found {
			p.step(child, it)
		}
	}
}

func (p *Parser) step(node int32, it item) {
	t, ok := p.walked, false
	if it.state, ok = it.rule.lexer.Step(it.state, t.labels[node]); !ok {
		return
	}
	if p.ids = append(p.ids, t.endingAt(node)...); t.labelsBelow(node) == "" {
		return
	}
	p.descend(node, it)
	if at := (place{node, it.next}); it.rule.lexer.Accepts(it.state) && !p.crossed[at] {
		p.crossed[at] = true
		p.descendAll(node, p.expand(it.next).items)
	}
}
