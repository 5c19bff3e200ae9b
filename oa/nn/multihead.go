package nn

import (
	"cmp"
	"math"

	"github.com/scoria-ml/scoria/internal/tensor"
	"github.com/scoria-ml/scoria/oa"
)

// MultiheadConfig shapes a [MultiheadAttention]. The zero value has PyTorch's defaults.
type MultiheadConfig struct {
	BatchFirst           bool    // sequences are [batch, time, features], and not [time, batch, features]
	Dropout              float32 // of the attention weights, in training
	KeyWidth, ValueWidth int     // the features of those inputs; zero stands for the queries'
}

// MultiheadAttention is PyTorch's layer of that name. For a language model with a cache, see [Attention].
type MultiheadAttention struct {
	InWeight *oa.Matrix `nn:"in_proj_weight"` // [3*width, width], for the queries, keys and values
	// These three are used if InWeight is nil, as it is when the inputs' features differ.
	QueryWeight *oa.Matrix `nn:"q_proj_weight"`
	KeyWeight   *oa.Matrix `nn:"k_proj_weight"`
	ValueWeight *oa.Matrix `nn:"v_proj_weight"`
	InBias      *oa.Matrix `nn:"in_proj_bias"` // [3*width], or nil
	Out         Layer      `nn:"out_proj"`
	Heads       int
	BatchFirst  bool
	Dropout     float32
	mode        Mode
}

// NewMultiheadAttention returns a layer that starts as PyTorch's does. The heads must divide the width.
func NewMultiheadAttention(e *oa.Engine, width, heads int, config MultiheadConfig, opts ...Option) (*MultiheadAttention, error) {
	b := newBuilder("nn.NewMultiheadAttention", e, opts)
	return finish(b, b.multihead(width, heads, config))
}

func (b *builder) multihead(width, heads int, c MultiheadConfig) *MultiheadAttention {
	b.require(heads > 0 && width%heads == 0 && width <= math.MaxInt32, "%d heads do not divide the width %d", heads, width)
	b.requireShare(c.Dropout)
	xavier := func(out, in int) *oa.Matrix { return b.uniform(math.Sqrt(6/(float64(out)+float64(in))), out, in) }
	l := &MultiheadAttention{Heads: heads, BatchFirst: c.BatchFirst, Dropout: c.Dropout}
	if keys, values := cmp.Or(c.KeyWidth, width), cmp.Or(c.ValueWidth, width); keys == width && values == width {
		l.InWeight = xavier(3*width, width)
	} else {
		l.QueryWeight, l.KeyWeight, l.ValueWeight = xavier(width, width), xavier(width, keys), xavier(width, values)
	}
	l.InBias, l.Out = b.bias(3*width), &Linear{Weight: b.fanIn(width, width), Bias: b.bias(width)}
	return l
}

// Forward is self-attention without masks.
func (l *MultiheadAttention) Forward(x *oa.Matrix) *oa.Matrix { return l.Attend(x, x, x, Masks{}) }

// Attend maps queries [time, batch, width] to the same shape, over keys and values that may have another time. A query that
// sees no key mixes no value.
func (l *MultiheadAttention) Attend(queries, keys, values *oa.Matrix, masks Masks) *oa.Matrix {
	y, _ := l.attend(queries, keys, values, masks, false)
	return y
}

// AttendWithWeights also returns the weights [batch, head, query, key], of which PyTorch by default returns the mean over the
// heads. Like dropout, that takes memory for every pair of a query and a key.
func (l *MultiheadAttention) AttendWithWeights(queries, keys, values *oa.Matrix, masks Masks) (y, weights *oa.Matrix) {
	return l.attend(queries, keys, values, masks, true)
}

// State returns "in_proj_weight", "out_proj.weight" and so on.
func (l *MultiheadAttention) State() map[string]*oa.Matrix {
	tensor.Announce(l)
	return TaggedState(l)
}

const multiheadCall = "nn.MultiheadAttention"

func (l *MultiheadAttention) attend(queries, keys, values *oa.Matrix, masks Masks, wantsWeights bool) (y, weights *oa.Matrix) {
	l = guarded(l)
	_, err := oa.Scope(func() ([]*oa.Matrix, error) {
		heads, err := l.project([]*oa.Matrix{queries, keys, values})
		if err != nil {
			return nil, err
		}
		q, k, v := heads[0], heads[1], heads[2]
		explicit := wantsWeights || l.Dropout != 0 && l.mode.Training()
		seen, err := masks.options(q, k.Size(1), explicit)
		if err != nil {
			return nil, err
		}
		if explicit {
			weights = l.mode.drop(attentionWeights(q, k, seen), l.Dropout)
			y = weights.MatMul(v.Permute(0, 2, 1, 3)).Permute(0, 2, 1, 3)
		} else {
			y = q.Attention(k, v, seen)
		}
		y = l.Out.Forward(swapFirstAxes(!l.BatchFirst, y.Reshape(q.Size(0), q.Size(1), q.Size(2)*q.Size(3))))
		if wantsWeights {
			return []*oa.Matrix{y, weights}, y.Err()
		}
		return []*oa.Matrix{y}, y.Err()
	})
	if err != nil {
		return failed(err), failed(err)
	}
	return y, weights
}

// project takes the queries, keys and values to [batch, time, head, features].
func (l *MultiheadAttention) project(in []*oa.Matrix) ([]*oa.Matrix, error) {
	weights, biases := []*oa.Matrix{l.QueryWeight, l.KeyWeight, l.ValueWeight}, make([]*oa.Matrix, 3)
	if l.InWeight != nil {
		weights = equalParts(l.InWeight, 3, 0)
	}
	if l.InBias != nil {
		biases = equalParts(l.InBias, 3, 0)
	}
	width := weights[0].Size(0)
	if l.Out == nil || l.Heads < 1 || width%l.Heads != 0 || weights[0].Rank() != 2 {
		return nil, missing(multiheadCall, "its weights, Out, and Heads that divide the width").Err()
	}
	batchAxis, form := 1, "[time, batch, %d]"
	if l.BatchFirst {
		batchAxis, form = 0, "[batch, time, %d]"
	}
	for i, x := range in {
		if x.Rank() != 3 || x.Size(2) != weights[i].Size(1) {
			return nil, wrongShape(multiheadCall, x, form, weights[i].Size(1)).Err()
		}
	}
	if in[0].Size(batchAxis) != in[1].Size(batchAxis) || in[1].Size(0) != in[2].Size(0) || in[1].Size(1) != in[2].Size(1) {
		return nil, tensor.Errorf(oa.ErrShape, multiheadCall, "the inputs are "+form+", but their batches or the last two's times differ: %v, %v and %v",
			width, in[0].Shape(), in[1].Shape(), in[2].Shape())
	}
	if l.InWeight != nil && in[0] == in[1] && in[0] == in[2] {
		in = equalParts(in[0].Linear(l.InWeight, l.InBias), 3, 2)
	} else {
		for i, x := range in {
			in[i] = x.Linear(weights[i], biases[i])
		}
	}
	for i, x := range in {
		x = swapFirstAxes(!l.BatchFirst, x)
		in[i] = x.Reshape(x.Size(0), x.Size(1), l.Heads, width/l.Heads)
	}
	return in, cmp.Or(in[0].Err(), in[1].Err(), in[2].Err())
}

// attentionWeights are those that oa.Attention would use under a Mask and a Bias.
func attentionWeights(q, k *oa.Matrix, seen oa.AttentionOptions) *oa.Matrix {
	scores := q.Scale(1/math.Sqrt(float64(q.Size(3)))).Permute(0, 2, 1, 3).MatMul(k.Permute(0, 2, 3, 1))
	switch {
	case scores.IsEmpty():
		return scores
	case seen.Mask == nil && seen.Bias == nil:
		return scores.Softmax(-1)
	case seen.Bias != nil:
		scores = scores.Add(seen.Bias)
	}
	never := oa.Chain(oa.FullOf(q.Engine(), q.DType(), nil, math.Inf(-1)))
	if seen.Mask != nil {
		scores = seen.Mask.Where(scores, never)
	}
	blind := scores.Detach().Max(3).Eq(never)
	return scores.MaskedFill(blind, 0).Softmax(-1).MaskedFill(blind, 0)
}
