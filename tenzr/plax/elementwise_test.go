package plax_test

import (
	"cmp"
	"math"

	"github.com/scoria-ml/scoria/oa"
	"github.com/scoria-ml/scoria/tenzr/plax"
)

// formula is an op on single elements. Integers take `whole`, which must wrap as two's complement does.
type formula struct {
	onFloats func(a, b float64) float64
	whole    func(d oa.DType, a, b word) word
}

func (f formula) of(d oa.DType, a, b word) word {
	if isFloat(d) {
		return fromFloat(f.onFloats(a.float(), b.float()))
	}
	return f.whole(d, a, b)
}

// compare orders as sorts do: NaN is largest, and -0 equals +0.
func compare(d oa.DType, a, b word) int {
	switch {
	case isFloat(d):
		return -cmp.Compare(-a.float(), -b.float())
	case isSigned(d):
		return cmp.Compare(int64(a), int64(b))
	}
	return cmp.Compare(a, b)
}

func isNaN(d oa.DType, w word) bool { return isFloat(d) && math.IsNaN(w.float()) }

func extreme(direction int) func(d oa.DType, a, b word) word {
	return func(d oa.DType, a, b word) word {
		if compare(d, b, a) == direction {
			return b
		}
		return a
	}
}

var (
	sum     = formula{func(a, b float64) float64 { return a + b }, func(_ oa.DType, a, b word) word { return a + b }}
	product = formula{func(a, b float64) float64 { return a * b }, func(_ oa.DType, a, b word) word { return a * b }}
	maximum = formula{func(a, b float64) float64 { return max(a, b) }, extreme(1)}
	minimum = formula{func(a, b float64) float64 { return min(a, b) }, extreme(-1)}
)

func quotient(d oa.DType, a, b word) word {
	switch {
	case b == 0:
		return math.MaxUint64
	case isSigned(d):
		return word(int64(a) / int64(b))
	}
	return a / b
}

func power(d oa.DType, base, exponent word) word {
	if isSigned(d) && int64(exponent) < 0 && base != 1 && int64(base) != -1 {
		return 0
	}
	result := word(1)
	for ; exponent > 0; base, exponent = base*base, exponent/2 {
		if exponent%2 == 1 {
			result *= base
		}
	}
	return result
}

func sign(x float64) float64 {
	if x == 0 || math.IsNaN(x) {
		return x
	}
	return math.Copysign(1, x)
}

func wholeSign(d oa.DType, x, _ word) word { return word(compare(d, x, 0)) }

func convert(from, to oa.DType, w word) word {
	f := w.float()
	switch {
	case !isFloat(from) && !isFloat(to), isFloat(from) && isFloat(to):
		return w
	case isSigned(from):
		return fromFloat(float64(int64(w)))
	case !isFloat(from):
		return fromFloat(float64(w))
	case to == oa.Bool:
		return fromBool(f != 0)
	case math.IsNaN(f):
		return 0
	}
	bits := 8 * to.Size()
	if isSigned(to) {
		if bits--; f < 0 {
			return word(int64(max(f, -math.Ldexp(1, bits))))
		}
	}
	if f >= math.Ldexp(1, bits) {
		return math.MaxUint64 >> (64 - bits)
	}
	return word(max(f, 0))
}

// pointwise draws a call of arrays of one shape, whose result has that dtype.
func (d *drawer) pointwise(arity int, result oa.DType, a accuracy, run func([]array) array, f func(x, y word) word) trial {
	shape := d.shape(0)
	t := trial{run: run, accuracy: a, oracle: func(in []host) host {
		return build(result, shape, func(at []int) word { return f(in[0].at(at), in[arity-1].at(at)) })
	}}
	for range arity {
		t.inputs = append(t.inputs, d.arrayOf(d.dtype, d.style, shape))
	}
	return t
}

func unaryOperation(name string, f func(array) array, a accuracy, onFloats func(float64) float64, whole func(oa.DType, word, word) word) operation {
	dtypes := numbers
	if whole == nil {
		dtypes = floats
	}
	rule := formula{func(x, _ float64) float64 { return onFloats(x) }, whole}
	return operation{name, dtypes, func(d *drawer) trial {
		t := d.pointwise(1, d.dtype, a, func(in []array) array { return f(in[0]) },
			func(x, _ word) word { return rule.of(d.dtype, x, x) })
		return d.positive(t, math.IsNaN(onFloats(-1)))
	}}
}

func binaryOperation(name string, f func(a, b array) array, dtypes []oa.DType, a accuracy, rule formula) operation {
	return operation{name, dtypes, func(d *drawer) trial {
		t := d.pointwise(2, d.dtype, a, func(in []array) array { return f(in[0], in[1]) },
			func(x, y word) word { return rule.of(d.dtype, x, y) })
		return d.positive(t, math.IsNaN(rule.onFloats(-1, 0.5)))
	}}
}

// positive keeps a smooth trial's first input inside the domain of a function that needs that.
func (d *drawer) positive(t trial, needed bool) trial {
	if needed && d.style == smooth && isFloat(d.dtype) {
		t.inputs[0] = t.inputs[0].signed(1)
	}
	return t
}

func (h host) signed(sign float64) host {
	return build(h.dtype, h.shape, func(at []int) word { return fromFloat(math.Copysign(h.at(at).float(), sign)) })
}

func comparison(name string, f func(a, b array) array, holds func(order int) bool) operation {
	return operation{name, anyDType, func(d *drawer) trial {
		return d.pointwise(2, oa.Bool, exact, func(in []array) array { return f(in[0], in[1]) }, func(x, y word) word {
			if isNaN(d.dtype, x) || isNaN(d.dtype, y) {
				return fromBool(name == "Ne")
			}
			return fromBool(holds(compare(d.dtype, x, y)))
		})
	}}
}

func (d *drawer) shapeOrScalar(shape []int) []int { return oneOf(d, shape, []int{}) }

func drawSelect(d *drawer) trial {
	shape := d.shape(0)
	return trial{
		inputs: []host{d.arrayOf(oa.Bool, tied, d.shapeOrScalar(shape)), d.array(shape), d.array(shape)},
		run:    func(in []array) array { return plax.Select(in[0], in[1], in[2]) },
		oracle: func(in []host) host {
			return build(d.dtype, shape, func(at []int) word { return in[2-in[0].at(at)].at(at) })
		},
	}
}

func drawClamp(d *drawer) trial {
	shape := d.shape(0)
	lo, hi := d.array(d.shapeOrScalar(shape)), d.array(d.shapeOrScalar(shape))
	if d.style == smooth && isFloat(d.dtype) {
		// Where the bounds cross, JAX's gradient is not the derivative.
		lo, hi = lo.signed(-1), hi.signed(1)
	}
	return trial{
		inputs: []host{lo, d.array(shape), hi},
		run:    func(in []array) array { return plax.Clamp(in[0], in[1], in[2]) },
		oracle: func(in []host) host {
			return build(d.dtype, shape, func(at []int) word {
				return minimum.of(d.dtype, maximum.of(d.dtype, in[1].at(at), in[0].at(at)), in[2].at(at))
			})
		},
		accuracy: equal,
	}
}

func drawConvert(d *drawer) trial {
	to := d.allowed[d.random.IntN(len(d.allowed))]
	t := d.pointwise(1, to, exact, func(in []array) array { return plax.ConvertElementType(in[0], to) },
		func(x, _ word) word { return convert(d.dtype, to, x) })
	t.attrs = attrs{"dtype": to.String()}
	return t
}

func elementwiseOperations() []operation {
	return []operation{
		unaryOperation("Neg", plax.Neg, exact, func(x float64) float64 { return -x }, func(_ oa.DType, x, _ word) word { return -x }),
		unaryOperation("Abs", plax.Abs, exact, math.Abs, func(d oa.DType, x, _ word) word { return x * wholeSign(d, x, x) }),
		unaryOperation("Sign", plax.Sign, exact, sign, wholeSign),
		unaryOperation("Ceil", plax.Ceil, exact, math.Ceil, nil),
		unaryOperation("Floor", plax.Floor, exact, math.Floor, nil),
		unaryOperation("Round", plax.Round, exact, math.Round, nil),
		unaryOperation("Exp", plax.Exp, rounded, math.Exp, nil),
		unaryOperation("Log", plax.Log, rounded, math.Log, nil),
		unaryOperation("Sqrt", plax.Sqrt, rounded, math.Sqrt, nil),
		unaryOperation("Rsqrt", plax.Rsqrt, rounded, func(x float64) float64 { return 1 / math.Sqrt(x) }, nil),
		unaryOperation("Sin", plax.Sin, rounded, math.Sin, nil),
		unaryOperation("Cos", plax.Cos, rounded, math.Cos, nil),
		unaryOperation("Tan", plax.Tan, rounded, math.Tan, nil),
		unaryOperation("Tanh", plax.Tanh, rounded, math.Tanh, nil),

		binaryOperation("Add", plax.Add, anyDType, exact, sum),
		binaryOperation("Mul", plax.Mul, anyDType, rounded, product),
		binaryOperation("Maximum", plax.Maximum, anyDType, equal, maximum),
		binaryOperation("Minimum", plax.Minimum, anyDType, equal, minimum),
		binaryOperation("Sub", plax.Sub, numbers, exact,
			formula{func(a, b float64) float64 { return a - b }, func(_ oa.DType, a, b word) word { return a - b }}),
		binaryOperation("Div", plax.Div, numbers, rounded, formula{func(a, b float64) float64 { return a / b }, quotient}),
		binaryOperation("Remainder", plax.Remainder, numbers, exact,
			formula{math.Mod, func(d oa.DType, a, b word) word { return a - b*quotient(d, a, b) }}),
		binaryOperation("Pow", plax.Pow, numbers, rounded, formula{math.Pow, power}),
		binaryOperation("Atan2", plax.Atan2, floats, rounded, formula{onFloats: math.Atan2}),

		comparison("Eq", plax.Eq, func(order int) bool { return order == 0 }),
		comparison("Ne", plax.Ne, func(order int) bool { return order != 0 }),
		comparison("Lt", plax.Lt, func(order int) bool { return order < 0 }),
		comparison("Le", plax.Le, func(order int) bool { return order <= 0 }),
		comparison("Gt", plax.Gt, func(order int) bool { return order > 0 }),
		comparison("Ge", plax.Ge, func(order int) bool { return order >= 0 }),

		{"Select", anyDType, drawSelect},
		{"Clamp", anyDType, drawClamp},
		{"ConvertElementType", anyDType, drawConvert},
	}
}
