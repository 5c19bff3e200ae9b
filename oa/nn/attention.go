package nn

import (
	"math"

	"github.com/scoria-ml/scoria/oa"
)

// RoPE is the rotary position embedding. At position t it turns features i and i+width/2 of each head by the angle
// t * base^(-2i/width). It has nothing to train or save, and layers may share one.
type RoPE struct {
	cos, sin *oa.Matrix // [positions, width/2]
}

// NewRoPE returns the embedding for sequences of up to that many positions. The usual base is 10000.
func NewRoPE(e *oa.Engine, positions, headWidth int, base float64, opts ...Option) (*RoPE, error) {
	b := newBuilder("nn.NewRoPE", e, opts)
	half := headWidth / 2
	b.require(half > 0 && headWidth%2 == 0, "the head width must be even and positive, got %d", headWidth)
	b.require(positions > 0 && positions <= math.MaxInt32/max(half, 1), "cannot make a table of %d positions by %d angles", positions, half)
	b.require(base > 0, "the base must be positive, got %v", base)
	table := func(wave func(float64) float64) (m *oa.Matrix) {
		if b.err != nil {
			return nil
		}
		// The engine is asked for room first, since Go cannot recover from a failed allocation.
		room := oa.Chain(oa.Zeros(e, []int{positions, half})).Keep()
		if b.err = room.Err(); b.err != nil {
			return nil
		}
		_ = room.Close()
		// The angles grow large, so they are worked out in float64.
		values := make([]float32, positions*half)
		for i := range values {
			values[i] = float32(wave(float64(i/half) * math.Pow(base, -float64(i%half)/float64(half))))
		}
		m, b.err = oa.FromF32On(e, []int{positions, half}, values)
		return m.Keep()
	}
	return finish(b, &RoPE{table(math.Cos), table(math.Sin)})
}

// Forward rotates [..., time, head, width], whose first position is 0.
func (l *RoPE) Forward(x *oa.Matrix) *oa.Matrix {
	l = guarded(l)
	time := x.Size(-3)
	if time < 0 || time > l.cos.Size(0) {
		return wrongShape("nn.RoPE", x, "[..., time, head, width] with at most %d positions", l.cos.Size(0))
	}
	return x.RoPE(l.cos.Narrow(0, 0, time), l.sin.Narrow(0, 0, time))
}

// CausalAttention is multi-head self-attention in which a position sees itself and those before it. It is the
// plainest [Attention].
type CausalAttention struct {
	QKV   *Linear `nn:"qkv"` // to the queries, then the keys, then the values, each head by head
	Out   *Linear `nn:"out"`
	Heads int
	RoPE  *RoPE // applied to queries and keys, unless nil
}

// NewCausalAttention returns a layer without biases, drawn from N(0, 0.02). The heads must divide the width. rope may be
// nil.
func NewCausalAttention(e *oa.Engine, width, heads int, rope *RoPE, opts ...Option) (*CausalAttention, error) {
	b := newBuilder("nn.NewCausalAttention", e, opts)
	b.require(heads > 0 && width%heads == 0, "%d heads do not divide the width %d", heads, width)
	if b.err == nil && rope != nil {
		turned := 2 * rope.cos.Size(1)
		b.require(turned == width/heads, "the heads have width %d, but the RoPE is for %d", width/heads, turned)
	}
	return finish(b, &CausalAttention{&Linear{Weight: b.random(3*width, width)}, &Linear{Weight: b.random(width, width)}, heads, rope})
}

// Forward maps [batch, time, width] to the same shape.
func (l *CausalAttention) Forward(x *oa.Matrix) *oa.Matrix {
	l = guarded(l)
	whole := Attention{QKV: l.QKV, Out: l.Out, Heads: l.Heads}
	if l.RoPE != nil {
		whole.Rotary = fromZero{l.RoPE}
	}
	return whole.Forward(x, Pass{})
}

// fromZero is a RoPE as a SequenceLayer, for a pass without positions.
type fromZero struct{ rope *RoPE }

func (l fromZero) Forward(x *oa.Matrix, _ Pass) *oa.Matrix { return l.rope.Forward(x) }
func (fromZero) State() map[string]*oa.Matrix              { return nil }

// State returns the projections' matrices, under "qkv" and "out".
func (l *CausalAttention) State() map[string]*oa.Matrix {
	l = orEmpty(l)
	return Group{"qkv": l.QKV, "out": l.Out}.State()
}
