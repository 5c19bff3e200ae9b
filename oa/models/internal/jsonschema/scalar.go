package jsonschema

import (
	"math/big"

	"github.com/scoria-ml/scoria/oa/models/internal/grammar"
	"github.com/scoria-ml/scoria/oa/models/internal/jsonlex"
	"github.com/scoria-ml/scoria/oa/models/internal/work"
)

func (c *compiler) string(s shape) *grammar.Rule {
	automaton, length := c.language(s)
	if automaton == nil {
		return grammar.Choice()
	}
	rule, err := jsonlex.String(automaton, length.least, length.most, &c.budget)
	if err != nil {
		c.refusePattern(c.keyword(s, "minLength", "pattern"), err)
		return grammar.Choice()
	}
	return rule
}

func bitsOf(b jsonlex.Bound) int {
	if b.Value == nil {
		return 0
	}
	return b.Value.Num().BitLen() + b.Value.Denom().BitLen()
}

func (c *compiler) numbers(s shape) jsonlex.Numbers {
	numbers := jsonlex.Numbers{Integer: s.types&fraction == 0}
	tighten := func(b *jsonlex.Bound, others []jsonlex.Bound, inwards int) {
		for _, other := range others {
			c.spend(8 + bitsOf(other)/16)
			if b.Value == nil || other.Value.Cmp(b.Value) == inwards || other.Value.Cmp(b.Value) == 0 && other.Exclusive {
				*b = other
			}
		}
	}
	for _, n := range s.nodes {
		tighten(&numbers.Low, n.low, 1)
		tighten(&numbers.High, n.high, -1)
	}
	return numbers
}

func (c *compiler) number(s shape) *grammar.Rule {
	numbers := c.numbers(s)
	for _, n := range s.nodes {
		switch {
		case n.multiple == nil:
		case numbers.Multiple == nil:
			numbers.Multiple = n.multiple
		case c.spend(work.Allocation + numbers.Multiple.Num().BitLen()): // the least common multiple
			factor := new(big.Rat).Quo(numbers.Multiple, n.multiple).Denom()
			numbers.Multiple = new(big.Rat).Mul(numbers.Multiple, new(big.Rat).SetInt(factor))
		}
	}
	if !c.spend(15*work.Allocation + 2*(bitsOf(numbers.Low)+bitsOf(numbers.High))) {
		return grammar.Choice()
	}
	rule, err := numbers.Rule()
	if err != nil {
		c.fail(unsupported(c.keyword(s, "multipleOf"), "cannot be enforced: %v", err))
		return grammar.Choice()
	}
	return rule
}
