package nn

import (
	"cmp"

	"github.com/scoria-ml/scoria/oa"
)

// Attention is multi-head self-attention. It needs Heads, Out, and either QKV or all of Q, K and V.
type Attention struct {
	Q      Layer         `nn:"q_proj"`
	K      Layer         `nn:"k_proj"`
	V      Layer         `nn:"v_proj"`
	QKV    Layer         `nn:"qkv_proj"` // to the queries, then the keys, then the values
	QNorm  Layer         `nn:"q_norm"`   // over each head, before Rotary
	KNorm  Layer         `nn:"k_norm"`
	Rotary SequenceLayer `nn:"rotary_emb"` // turns queries and keys [batch, time, head, width]
	Out    Layer         `nn:"o_proj"`
	Sinks  *oa.Matrix    `nn:"sinks"` // [Heads]

	Heads         int
	KeyHeads      int     // zero is Heads
	Bidirectional bool    // a position sees later ones too
	WholeNorms    bool    // QNorm and KNorm take all heads as one row
	Clip          float64 // bounds queries, keys and values after the norms; zero is no bound
	// These and Sinks are as in [oa.AttentionOptions].
	Window         int
	Scale, SoftCap float64

	Names Names
}

// Forward maps [batch, time, width] to the same shape.
func (l *Attention) Forward(x *oa.Matrix, pass Pass) *oa.Matrix {
	const call = "nn.Attention"
	l = guarded(l)
	switch {
	case l.Heads < 1 || l.KeyHeads < 0 || l.Out == nil || l.QKV == nil && (l.Q == nil || l.K == nil || l.V == nil):
		return missing(call, "Heads, Out, and either QKV or Q, K and V")
	case x.Rank() != 3:
		return wrongShape(call, x, "[batch, time, width]")
	}
	q, k, v := l.project(x)
	q, k, v = l.clip(l.norm(l.QNorm, q)), l.clip(l.norm(l.KNorm, k)), l.clip(v)
	if l.Rotary != nil {
		q, k = l.Rotary.Forward(q, pass), l.Rotary.Forward(k, pass)
	}
	options := oa.AttentionOptions{Causal: !l.Bidirectional, Window: l.Window, Scale: l.Scale, SoftCap: l.SoftCap, Sinks: l.Sinks}
	return l.Out.Forward(joinHeads(pass.Attend(q, k, v, options)))
}

// project returns queries, keys and values as [batch, time, head, width].
func (l *Attention) project(x *oa.Matrix) (q, k, v *oa.Matrix) {
	keyHeads := cmp.Or(l.KeyHeads, l.Heads)
	if l.QKV == nil {
		return splitHeads(l.Q.Forward(x), l.Heads), splitHeads(l.K.Forward(x), keyHeads), splitHeads(l.V.Forward(x), keyHeads)
	}
	parts, err := oa.Split(splitHeads(l.QKV.Forward(x), l.Heads+2*keyHeads), []int{l.Heads, keyHeads, keyHeads}, 2)
	if err != nil {
		return failed(err), failed(err), failed(err)
	}
	return parts[0], parts[1], parts[2]
}

func (l *Attention) norm(norm Layer, heads *oa.Matrix) *oa.Matrix {
	if norm == nil || !l.WholeNorms {
		return optional(norm, heads)
	}
	return norm.Forward(joinHeads(heads)).Reshape(heads.Shape()...)
}

func (l *Attention) clip(x *oa.Matrix) *oa.Matrix {
	if l.Clip == 0 {
		return x
	}
	return x.ClampMin(-l.Clip).ClampMax(l.Clip)
}

func splitHeads(x *oa.Matrix, heads int) *oa.Matrix {
	return x.Reshape(x.Size(0), x.Size(1), heads, x.Size(2)/max(heads, 1))
}

func joinHeads(x *oa.Matrix) *oa.Matrix { return x.Reshape(x.Size(0), x.Size(1), x.Size(2)*x.Size(3)) }

// State returns the matrices of its parts.
func (l *Attention) State() map[string]*oa.Matrix { return TaggedState(l) }
