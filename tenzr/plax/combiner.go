package plax

import "github.com/scoria-ml/scoria/internal/abi"

// Combiner says how a reduction or a scatter joins two values. Besides the constants, "sum" means [CombineAdd] and
// "multiply" means [CombineMul].
type Combiner string

// The combiners. Only scatters accept CombineSet, with which the last update of an element wins.
const (
	CombineAdd Combiner = "add"
	CombineMul Combiner = "mul"
	CombineMin Combiner = "min"
	CombineMax Combiner = "max"
	CombineSet Combiner = "set"
)

var combiners = map[Combiner]abi.Combiner{
	CombineAdd: abi.Add, "sum": abi.Add, CombineMul: abi.Mul, "multiply": abi.Mul,
	CombineMin: abi.Min, CombineMax: abi.Max, CombineSet: abi.Set,
}

func (c *call) reducer(op Combiner) int {
	number, known := combiners[op]
	if !known || number == abi.Set {
		c.refuse(abi.ErrArgument, `the combiner must be "add", "mul", "min" or "max", got %q`, op)
	}
	return int(number)
}

func (c *call) updater(op Combiner) int {
	number, known := combiners[op]
	if !known {
		c.refuse(abi.ErrArgument, `the combiner must be "set", "add", "mul", "min" or "max", got %q`, op)
	}
	return int(number)
}
