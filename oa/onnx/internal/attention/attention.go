// Package attention has ONNX's operators for attention and its positions.
package attention

import (
	"math"

	"github.com/scoria-ml/scoria/oa"
	"github.com/scoria-ml/scoria/oa/onnx/internal/dev"
	"github.com/scoria-ml/scoria/oa/onnx/internal/graph"
	"github.com/scoria-ml/scoria/oa/onnx/internal/run"
)

func init() {
	run.Register(run.Op{Name: "Attention", Since: 23, Inputs: run.Count{3, 7}, Outputs: 4, Build: attention})
}

const maskInput, pastKeys, pastValues, lengthsInput = 3, 4, 5, 6

// reach is how far before and after its own position a query sees, where -1 is any distance.
type reach struct{ before, after int }

func attention(n *run.Node) run.Kernel {
	s := scoringOf(n)
	s.softCap = max(n.Float("softcap", 0), 0)
	queryHeads, keyHeads, stage := n.Int("q_num_heads", 0), n.Int("kv_num_heads", 0), n.Int("qk_matmul_output_mode", 0)
	r := reach{n.Int("left_window_size", -1), n.Int("right_window_size", -1)}
	if min(r.before, r.after) < -1 || stage < 0 || stage > 3 {
		n.Invalid("window sizes must be -1 or more, and qk_matmul_output_mode 0 to 3: got %d, %d and %d", r.before, r.after, stage)
	}
	if n.HasInput(pastKeys) != n.HasInput(pastValues) || n.HasInput(pastKeys) && n.HasInput(lengthsInput) {
		n.Invalid("past_key and past_value go together, and not with nonpad_kv_seqlen")
	}
	if n.Bool("is_causal", false) {
		r.after = 0
	}
	return func(c *run.Call) {
		q, k, v, past := byHead(c, c.In(0), queryHeads), byHead(c, c.In(1), keyHeads), byHead(c, c.In(2), keyHeads), 0
		if c.Has(pastKeys) {
			k, v, past = dev.Concat(2, c.In(pastKeys), k), dev.Concat(2, c.In(pastValues), v), c.In(pastKeys).Size(2)
		}
		checkHeads(c, q, k, v)
		// The fused kernel can neither show its scores nor round them.
		fused := !c.Wants(3) && v.DType() == q.DType() && s.scaleFor(q) > 0 &&
			(s.precision == graph.Undefined || s.precision.DType() == q.DType())
		options := oa.AttentionOptions{Scale: s.scaleFor(q), SoftCap: s.softCap}
		if fused && r.after == 0 && !c.Has(lengthsInput) && past+q.Size(2) == k.Size(2) {
			options.Causal, options.Window = true, min(r.before, k.Size(2))+1
		} else {
			options.Mask = r.mask(c, q, k, past)
		}
		addMask(c, &options, q, k)
		var y, shown *oa.Matrix
		if fused {
			y = swapped(swapped(q).Attention(swapped(k), swapped(v), options))
		} else {
			stages := s.stages(q, k, options)
			y, shown = mix(dev.As(stages[3], q.DType()), v), dev.As(stages[stage], q.DType())
		}
		if c.In(0).Rank() == 3 {
			y = swapped(y).Reshape(q.Size(0), q.Size(2), q.Size(1)*v.Size(3))
		}
		c.Return(y, k, v)
		if c.Wants(3) {
			c.Set(3, shown)
		}
	}
}

// swapped turns [batch, head, time, width] into [batch, time, head, width], and back.
func swapped(x *oa.Matrix) *oa.Matrix { return x.Permute(0, 2, 1, 3) }

// byHead returns x as [batch, head, time, width], which it is already unless it has rank 3.
func byHead(c *run.Call, x *oa.Matrix, heads int) *oa.Matrix {
	if x.Rank() == 4 && (heads == 0 || heads == x.Size(1)) {
		return x
	}
	if x.Rank() != 3 || heads < 1 || x.Size(2)%heads != 0 {
		c.Failf(oa.ErrShape, "an input of shape %v cannot have %d heads", x.Shape(), heads)
	}
	return swapped(x.Reshape(x.Size(0), x.Size(1), heads, x.Size(2)/heads))
}

// mask returns which keys lie within each query's reach and its text's length, or nil if all do.
func (r reach) mask(c *run.Call, q, k *oa.Matrix, past int) (seen *oa.Matrix) {
	keys, queries := dev.Positions(c.Engine(), oa.I32, k.Size(2), 0), dev.Positions(c.Engine(), oa.I32, q.Size(2), 1)
	distance := queries.AddScalar(float64(past)).Sub(keys)
	if c.Has(lengthsInput) {
		lengths := dev.Checked("nonpad_kv_seqlen", c.In(lengthsInput), k.Size(2)+1).Cast(oa.I32).Reshape(q.Size(0), 1, 1, 1)
		seen, distance = keys.Lt(lengths), distance.Add(lengths.SubScalar(float64(q.Size(2))))
	}
	if r.before >= 0 {
		seen = both(seen, distance.Le(dev.Scalar(distance, float64(min(r.before, math.MaxInt32)))))
	}
	if r.after >= 0 {
		seen = both(seen, distance.Ge(dev.Scalar(distance, -float64(min(r.after, math.MaxInt32)))))
	}
	return seen
}

func both(a, b *oa.Matrix) *oa.Matrix {
	if a == nil {
		return b
	}
	return a.Minimum(b)
}

// addMask applies attn_mask, which hides the keys past its end.
func addMask(c *run.Call, options *oa.AttentionOptions, q, k *oa.Matrix) {
	given := c.In(maskInput)
	if given == nil {
		return
	}
	last := given.Rank() - 1
	if last < 0 || last > 3 || given.Size(last) > k.Size(2) {
		c.Failf(oa.ErrShape, "attn_mask %v does not fit %d keys", given.Shape(), k.Size(2))
	}
	if given.DType() == oa.Bool {
		options.Mask = both(options.Mask, dev.Extend(given, last, k.Size(2), 0))
	} else {
		options.Bias = dev.Extend(dev.As(given, q.DType()), last, k.Size(2), math.Inf(-1))
	}
}
