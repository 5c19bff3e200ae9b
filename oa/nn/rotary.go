package nn

import (
	"cmp"
	"math"

	"github.com/scoria-ml/scoria/oa"
)

// Rotary is the rotary position embedding with any frequencies. It works out its angles from a pass's positions, so a
// long context costs nothing. Layers that share one share that work.
type Rotary struct {
	// Frequencies are the radians by which each pair of features turns from one position to the next. Features beyond
	// those pairs do not turn.
	Frequencies []float32
	// LongFrequencies, if any, serve instead throughout a text of more than ShortLength tokens, as in LongRoPE.
	LongFrequencies []float32
	ShortLength     int
	// Scale multiplies the turned features. Zero stands for 1.
	Scale float64
	// Neighbours pairs features 2i and 2i+1, rather than i and i+len(Frequencies). The result is in the usual order,
	// which makes no difference to the product of a query and a key.
	Neighbours bool
}

// NewRotary returns the embedding with the frequencies base^(-2i/width). The usual base is 10000.
func NewRotary(width int, base float64) (*Rotary, error) {
	b := newBuilder("nn.NewRotary", nil, nil)
	b.require(width > 0 && width%2 == 0 && width <= 1<<16, "the width must be even and from 2 to 65536, got %d", width)
	if b.require(base > 0, "the base must be positive, got %v", base); b.err != nil {
		return nil, b.err
	}
	l := &Rotary{Frequencies: make([]float32, width/2)}
	for i := range l.Frequencies {
		// Rounded where PyTorch rounds, since a far position multiplies the difference.
		l.Frequencies[i] = 1 / float32(math.Pow(base, float64(float32(2*i)/float32(width))))
	}
	return l, nil
}

// turn is the cosines and sines [batch or 1, time, pairs] for some positions.
type turn struct{ positions, cos, sin *oa.Matrix }

// Forward rotates [batch, time, head, width].
func (l *Rotary) Forward(x *oa.Matrix, pass Pass) *oa.Matrix {
	l = guarded(l)
	pairs, width := len(l.Frequencies), x.Size(3)
	if x.Rank() != 4 || width < 2*pairs || pairs == 0 {
		return wrongShape("nn.Rotary", x, "[batch, time, head, width] with room for its %d pairs, at least one", pairs)
	}
	t, known := pass.turns[l]
	// A Scope inside a block may have freed them.
	if !known || t.positions != pass.Positions || t.cos.Err() != nil || t.cos.Size(1) != x.Size(1) {
		if t = l.turnFor(x, pass); pass.turns != nil {
			pass.turns[l] = t
		}
	}
	turning := x
	if width > 2*pairs {
		turning = x.Narrow(3, 0, 2*pairs)
	}
	if l.Neighbours {
		turning = turning.Reshape(x.Size(0), x.Size(1), x.Size(2), pairs, 2).Permute(0, 1, 2, 4, 3).Reshape(turning.Shape()...)
	}
	turned := turning.RoPE(t.cos, t.sin)
	if width == 2*pairs {
		return turned
	}
	return oa.Chain(oa.Concat([]*oa.Matrix{turned, x.Narrow(3, 2*pairs, width)}, 3))
}

func (l *Rotary) turnFor(x *oa.Matrix, pass Pass) turn {
	vector := func(values []float32) *oa.Matrix {
		return oa.Chain(oa.FromF32On(x.Engine(), []int{len(values)}, values))
	}
	positions, frequencies := pass.positionsOf(x), vector(l.Frequencies)
	if len(l.LongFrequencies) > 0 {
		length := pass.Length
		if length == nil {
			length = positions.Max(-1).AddScalar(1)
		}
		long := length.Gt(length.FullLike(float64(l.ShortLength)))
		frequencies = long.Unsqueeze(-1).Where(vector(l.LongFrequencies), frequencies)
	}
	angles := positions.Cast(oa.F32).Unsqueeze(-1).Mul(frequencies)
	scale := Scale(cmp.Or(l.Scale, 1))
	return turn{pass.Positions, scale.Forward(angles.Cos()), scale.Forward(angles.Sin())}
}

// State returns nil.
func (*Rotary) State() map[string]*oa.Matrix { return nil }
