package ops

import (
	"math/bits"

	"github.com/scoria-ml/scoria/internal/abi"
	"github.com/scoria-ml/scoria/internal/tensor"
	"github.com/scoria-ml/scoria/oa"
	"github.com/scoria-ml/scoria/oa/onnx/internal/graph"
	"github.com/scoria-ml/scoria/oa/onnx/internal/run"
)

// The core's one instruction on bits is And, so the rest is arithmetic.

func init() {
	register([]row{
		{"BitwiseAnd", 18, inputs{2, 2}, 1, computes, bitwise(func(_, and matrix) matrix { return and })},
		{"BitwiseOr", 18, inputs{2, 2}, 1, computes, bitwise(matrix.Sub)},
		{"BitwiseXor", 18, inputs{2, 2}, 1, computes, bitwise(func(total, and matrix) matrix { return total.Sub(and).Sub(and) })},
		{"BitwiseNot", 18, inputs{1, 1}, 1, computes, plain(func(c call) { c.Return(complement(c.needInteger(c.In(0)))) })},
		{"BitShift", 11, inputs{2, 2}, 1, computes, bitShift},
		{"BitCast", 26, inputs{1, 1}, 1, inspects, bitCast},
		{"Pack", 29, inputs{1, 1}, 1, computes, pack},
		{"Unpack", 29, inputs{2, 2}, 1, computes, unpack},
	})
}

func unsigned(x matrix) matrix {
	if dtype := x.DType(); dtype >= oa.I8 && dtype <= oa.I64 {
		return x.Cast(dtype - oa.I8 + oa.U8)
	}
	return x
}

func complement(x matrix) matrix { return x.Neg().Sub(like(x, 1)) }

// placeValues returns the first powers of the radix.
func placeValues(c call, dtype oa.DType, radix, count int) matrix {
	values := []uint64{1}
	for len(values) < count {
		values = append(values, values[len(values)-1]*uint64(radix))
	}
	return cast(c.Must(oa.FromSlice(c.Engine(), []int{count}, values)), dtype)
}

// digits replaces each of the unsigned x [rows, n] by its digits, the least first.
func digits(c call, x matrix, radix, count int) matrix {
	each := remainder(x.Unsqueeze(2).Div(placeValues(c, c.ok(x).DType(), radix, count)), like(x, float64(radix)))
	return c.ok(each.Reshape(x.Size(0), x.Size(1)*count))
}

// numbers is the inverse of digits. Zeros complete the last of each row.
func numbers(c call, x matrix, radix, count int) matrix {
	n := ceilDiv(c.ok(x).Size(1), count)
	groups := padAxis(x, 0, 1, 0, n*count-x.Size(1)).Reshape(x.Size(0), n, count)
	return c.ok(sum(groups.Mul(placeValues(c, x.DType(), radix, count)), 2).Reshape(x.Size(0), n))
}

// bitwise builds an operator from the sum of its inputs, and the bits that they share.
func bitwise(f func(total, and matrix) matrix) builder {
	return plain(func(c call) {
		c.alike(0, 1)
		a, b := c.needInteger(c.In(0)), c.In(1)
		c.Return(f(a.Add(b), pointwise(abi.OpBitAnd, a, b)))
	})
}

func bitShift(n *run.Node) kernel {
	n.Need("direction")
	left := n.Choice("direction", "LEFT", "RIGHT") == "LEFT"
	return func(c call) {
		c.alike(0, 1)
		x, amounts := c.needInteger(c.In(0)), unsigned(c.In(1))
		factors := power(like(amounts, 2), amounts)
		shift := func(x matrix, by combination) matrix {
			return cast(below(amounts, float64(8*x.DType().Size())).Where(by(unsigned(x), factors), like(factors, 0)), x.DType())
		}
		if left {
			c.Return(shift(x, matrix.Mul))
		} else if x.DType() < oa.I8 {
			c.Return(shift(x, matrix.Div))
		} else {
			magnitude := shift(x.Maximum(complement(x)), matrix.Div)
			c.Return(below(x, 0).Where(complement(magnitude), magnitude))
		}
	}
}

func bitCast(n *run.Node) kernel {
	to := n.Elem("to", graph.Undefined)
	if to.Bits() == 0 || to.Narrow() && to.DType() == oa.F32 {
		n.Unsupported("type %v", to)
	}
	return func(c call) {
		x, from := c.In(0), c.Value(0).Elem
		switch {
		case from.Bits() != to.Bits():
			c.Failf(oa.ErrDType, "%v and %v differ in size", from, to)
		case from.Narrow() && isFloat(x):
			c.Failf(oa.ErrUnsupported, "it cannot read the bits of %v", from)
		case isFloat(x) || to.DType() >= oa.F16:
			c.Return(apply(abi.OpBitCast, tensor.Ints(int(to.DType())), x).Clone())
		default:
			c.SetAs(0, RoundTo(x, to, false), to)
		}
	}
}

// packing is how codes lie in words: each group is one number of that many bits.
type packing struct{ axis, radix, group, width int }

func readPacking(n *run.Node) packing {
	p := packing{axis: n.Int("axis", -1), radix: n.Int("radix", 0), group: n.Int("group_size", 0)}
	if size := n.Int("bits", 0); size >= 1 && size <= 8 && p.radix == 0 && p.group == 0 {
		p.radix, p.group = 1<<size, 1
	} else if n.Has("bits") || p.radix < 2 || p.radix > 256 || p.group < 1 {
		n.Invalid("it needs bits from 1 to 8, or else a radix from 2 to 256 and a group_size")
	}
	values := uint64(1)
	for range p.group {
		if values > (1<<63-1)/uint64(p.radix) {
			n.Invalid("a group of %d digits of radix %d does not fit into 63 bits", p.group, p.radix)
		}
		values *= uint64(p.radix)
	}
	p.width = bits.Len64(values - 1)
	return p
}

// inRows applies f to the lines along the axis, as [rows, n] in a type that holds a group and a word.
func (p packing) inRows(c call, x matrix, dtype oa.DType, f function) {
	axis, work := c.Axis(p.axis, x.Rank()), oa.U32
	if p.width > 32 {
		work = oa.U64
	}
	x = moveAxis(x, axis, x.Rank()-1)
	y := c.ok(f(c.ok(cast(asRows(x, x.Rank()-1), work))))
	c.Return(moveAxis(cast(y, dtype).Reshape(with(x.Shape(), x.Rank()-1, y.Size(1))...), x.Rank()-1, axis))
}

func pack(n *run.Node) kernel {
	p, word := readPacking(n), n.Elem("output_type", graph.Uint8)
	if word != graph.Uint8 && word != graph.Uint32 {
		n.Invalid("output_type must be uint8 or uint32, got %v", word)
	}
	return func(c call) {
		c.needType(0, graph.Uint8)
		p.inRows(c, c.In(0), word.DType(), func(codes matrix) matrix {
			return numbers(c, digits(c, numbers(c, codes, p.radix, p.group), 2, p.width), 2, word.Bits())
		})
	}
}

func unpack(n *run.Node) kernel {
	p := readPacking(n)
	return func(c call) {
		c.needType(0, graph.Uint8, graph.Uint32)
		count, wordBits := c.extent(c.Int(1)), c.Value(0).Elem.Bits()
		p.inRows(c, c.In(0), oa.U8, func(words matrix) matrix {
			used := ceilDiv(count, p.group) * p.width
			c.need(words.Size(1) == ceilDiv(used, wordBits), "%d codes take %d words, not %d", count, ceilDiv(used, wordBits), words.Size(1))
			groups := numbers(c, digits(c, words, 2, wordBits).Narrow(1, 0, used), 2, p.width)
			return digits(c, groups, p.radix, p.group).Narrow(1, 0, count)
		})
	}
}
