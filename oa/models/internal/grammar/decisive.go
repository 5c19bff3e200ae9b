package grammar

import "slices"

// Decisive is a [Literal] that ends all other readings of a text once it is whole. It must be longer than any token.
func Decisive(text string) *Rule {
	return made(Rule{kind: lexeme, lexer: literal(text), decisive: true})
}

func isDecisive(it item) bool { return it.rule.decisive }

// decide leaves only the decisive items, if one has ended.
func decide(going, ended []item) (stillGoing, stillEnded []item) {
	if !slices.ContainsFunc(ended, isDecisive) {
		return going, ended
	}
	return going[:0], slices.DeleteFunc(ended, func(it item) bool { return !isDecisive(it) })
}

// allowOnlyDecided takes back the tokens that complete a decisive item, and then go on as only another reading can.
func (p *Parser) allowOnlyDecided(allowed mask, items []item) {
	t := p.vocabulary.trie
	for _, it := range items {
		if !isDecisive(it) {
			continue
		}
		node, found := int32(0), true
		for rest := it.rule.lexer.(literal)[it.state:]; rest != "" && found; rest = rest[1:] {
			node, found = t.child(node, rest[0])
		}
		if found {
			p.removeBelow(allowed, node)
		}
	}
	for _, it := range items {
		if isDecisive(it) {
			p.allow(allowed, it)
		}
	}
}

func (p *Parser) removeBelow(allowed mask, node int32) {
	t := p.vocabulary.trie
	for child := t.nodes[node].first; child < t.nodes[node].end; child++ {
		allowed.remove(t.endingAt(child)...)
		p.removeBelow(allowed, child)
	}
}
