package quantized

import (
	"slices"

	"github.com/scoria-ml/scoria/internal/abi"
	"github.com/scoria-ml/scoria/internal/tensor"
	"github.com/scoria-ml/scoria/oa"
	"github.com/scoria-ml/scoria/oa/onnx/internal/dev"
	"github.com/scoria-ml/scoria/oa/onnx/internal/run"
)

// The op ByteProduct takes this many columns, and this many depths, at a time.
const panelColumns, wordBytes = 16, 4

// signBias moves bytes between the signed and the unsigned range.
const signBias = 128

// panels are weights as the op ByteProduct wants them. All three have whole panels of columns.
type panels struct {
	bytes *oa.Matrix
	sums  *oa.Matrix // of each column, less its zero point
	zeros *oa.Matrix // nil if all are zero
}

// pack lays out weights [columns, ..., depth] of U8 or I8. Their zero point is nil, or has one element, or one for each
// column.
func pack(weights, zero *oa.Matrix) panels {
	shape, last := weights.Shape(), weights.Rank()-1
	columns, depth := shape[0], dev.Count(shape[1:])
	width := dev.RoundUp(columns, panelColumns)
	wide := weights.Cast(oa.I32)
	zeros := dev.Scalar(wide, 0).Reshape(1)
	if zero != nil {
		zeros = zero.Cast(oa.I32).Flatten()
	}
	if weights.DType() == oa.U8 {
		wide, zeros = wide.SubScalar(signBias), zeros.SubScalar(signBias)
	}
	zeros = dev.Expand(zeros, columns)
	sums := dev.Fold(wide.Reshape(columns, depth), abi.Add, 1).Flatten().Sub(zeros.MulScalar(float64(depth)))
	padded := dev.Extend(dev.Extend(wide.Cast(oa.I8), last, dev.RoundUp(shape[last], wordBytes), 0), 0, width, 0)
	words := dev.Count(shape[1:last]) * dev.RoundUp(shape[last], wordBytes) / wordBytes
	p := panels{
		bytes: padded.Reshape(width/panelColumns, panelColumns, words, wordBytes).Permute(0, 2, 1, 3).Contiguous(),
		sums:  dev.Extend(sums, 0, width, 0),
	}
	if zero != nil || weights.DType() == oa.U8 {
		p.zeros = dev.Extend(zeros, 0, width, 0).Contiguous()
	}
	return p
}

// heldPanels are panels that were made at load.
type heldPanels struct{ bytes, sums, zeros *run.Value }

func hold(n *run.Node, p panels) heldPanels {
	held := heldPanels{bytes: n.Hold(p.bytes), sums: n.Hold(p.sums)}
	if p.zeros != nil {
		if zeros := n.Hold(p.zeros); slices.ContainsFunc(n.IntsOf(zeros), func(z int) bool { return z != 0 }) {
			held.zeros = zeros
		}
	}
	return held
}

func (h heldPanels) on(c *run.Call) panels {
	p := panels{bytes: c.Of(h.bytes), sums: c.Of(h.sums)}
	if h.zeros != nil {
		p.zeros = c.Of(h.zeros)
	}
	return p
}

// rows are the left factor of a product: a dense U8 matrix, and the view of it whose last axes are the depth.
type rows struct {
	x              *oa.Matrix
	shape, strides []int
	depthRank      int
	zero           *oa.Matrix // I32, for all rows or for each; may be nil
}

// unsigned returns bytes as U8, and their zero point, which may be nil, as I32.
func unsigned(x, zero *oa.Matrix) (*oa.Matrix, *oa.Matrix) {
	if zero != nil {
		zero = zero.Cast(oa.I32)
	}
	if x.DType() == oa.U8 {
		return x, zero
	}
	wide := x.Cast(oa.I32)
	if zero == nil {
		zero = dev.Scalar(wide, 0)
	}
	return wide.AddScalar(signBias).Cast(oa.U8), zero.AddScalar(signBias)
}

func denseStrides(shape []int) []int {
	strides := make([]int, len(shape))
	for i := range shape {
		strides[i] = dev.Count(shape[i+1:])
	}
	return strides
}

func (r rows) product(inputs ...*oa.Matrix) *oa.Matrix {
	args := tensor.Lists(r.shape, r.strides).And(r.depthRank)
	return dev.Apply("MatMulInteger", abi.OpByteProduct, args, append([]*oa.Matrix{r.x}, inputs...)...)
}

// times returns the exact I32 product of both sides less their zero points, for that many columns.
func (r rows) times(p panels, columns int) *oa.Matrix {
	inputs := []*oa.Matrix{p.bytes}
	if r.zero != nil {
		inputs = append(inputs, r.zero, p.sums)
	}
	if p.zeros != nil {
		ones := dev.Expand(dev.Scalar(p.bytes, 1), 1, p.bytes.Size(1), panelColumns, wordBytes)
		inputs = append(inputs, r.product(ones).Narrow(-1, 0, 1), p.zeros)
	}
	return r.product(inputs...).Narrow(-1, 0, columns)
}

func isBytes(v *run.Value) bool {
	return v.Kind == run.Tensor && !v.Elem.Narrow() && v.Elem.Bits() == 8 && v.DType() != oa.Bool
}

// operands are the positions of a product's inputs.
type operands struct{ x, xZero, weights, weightZero int }

func needBytes(c *run.Call, values, zero int) {
	needSameElem(c, values, zero)
	if !isBytes(c.Value(values)) {
		c.Failf(oa.ErrUnsupported, "the factors must be int8 or uint8, got %v", c.Value(values).Elem)
	}
}

// constants returns the weights and their zero point if both are fixed and agree with each other, and else nil. Their
// columns lie along that axis.
func (o operands) constants(n *run.Node, fits func(shape []int) bool, axis int) (weights, zero *oa.Matrix) {
	w := n.Const(o.weights)
	if w != nil && w.Elem.Narrow() {
		n.Unsupported("weights of type %v", w.Elem)
	}
	if w == nil || !isBytes(w) || w.Count() == 0 || !fits(w.Shape()) {
		return nil, nil
	}
	if !n.HasInput(o.weightZero) {
		return n.Of(w), nil
	}
	z := n.Const(o.weightZero)
	if z == nil || z.Elem != w.Elem || z.Count() != 1 && !slices.Equal(z.Shape(), w.Shape()[axis:axis+1]) {
		return nil, nil
	}
	return n.Of(w), n.Of(z)
}

// less returns x less its zero point, which may be nil, in the dtype.
func less(x, zero *oa.Matrix, dtype oa.DType) *oa.Matrix {
	if zero == nil {
		return x.Cast(dtype)
	}
	return x.Cast(dtype).Sub(zero.Cast(dtype))
}
