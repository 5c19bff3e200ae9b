package recurrent

import (
	"cmp"
	"math"
	"strings"

	"github.com/scoria-ml/scoria/oa"
	"github.com/scoria-ml/scoria/oa/onnx/internal/dev"
	"github.com/scoria-ml/scoria/oa/onnx/internal/run"
)

func init() {
	run.Register(run.Op{Name: "LinearAttention", Since: 27, Inputs: run.Count{3, 6}, Outputs: 3, Build: linearAttention})
}

// linearStep updates a state [batch, head, key, value]. Its sequences are the queries, the keys and the values, each
// [batch, head, some, width], and then the decay and the rate if the rule has them.
func linearStep(gated, delta, keepsStates bool) step {
	return func(now, state, _ []*oa.Matrix) (next, results []*oa.Matrix) {
		s, key, value := state[0], now[1], now[2]
		if gated {
			s = s.Mul(now[3].Permute(0, 1, 3, 2))
		}
		if delta {
			value = value.Sub(key.MatMul(s)).Mul(now[len(now)-1])
		}
		s = s.Add(key.Permute(0, 1, 3, 2).Mul(value))
		if results = []*oa.Matrix{now[0].MatMul(s)}; keepsStates {
			results = append(results, s)
		}
		return []*oa.Matrix{s}, results
	}
}

func linearAttention(n *run.Node) run.Kernel {
	const past, decay, rate = 3, 4, 5
	n.Ignore("chunk_size")
	queryHeads, keyHeads, valueHeads := n.Int("q_num_heads", 0), n.Int("kv_num_heads", 0), n.Int("v_num_heads", 0)
	rule, scale := n.Choice("update_rule", "gated_delta", "linear", "gated", "delta"), n.Float("scale", 0)
	gated, delta := strings.HasPrefix(rule, "gated"), strings.HasSuffix(rule, "delta")
	if min(queryHeads, keyHeads) < 1 || queryHeads%keyHeads != 0 || valueHeads < 0 || valueHeads%keyHeads != 0 || valueHeads > 0 && queryHeads != keyHeads {
		n.Invalid("%d query heads, %d key heads and %d value heads do not fit together", queryHeads, keyHeads, valueHeads)
	}
	if gated != n.HasInput(decay) || delta != n.HasInput(rate) {
		n.Invalid("decay goes with the gated rules and beta with the delta rules, and the rule is %q", rule)
	}
	heads, group := cmp.Or(valueHeads, keyHeads), queryHeads/keyHeads
	r := newRecurrence(n, 3+strings.Count(rule, "gated")+strings.Count(rule, "delta"), 1, false, linearStep(gated, delta, n.WantsOutput(2)))
	return func(c *run.Call) {
		q := c.In(0)
		batch, length, keyWidth, valueWidth := q.Size(0), q.Size(1), q.Size(2)/queryHeads, c.In(2).Size(2)/heads
		if q.Rank() != 3 || min(keyWidth, valueWidth) < 1 {
			c.Failf(oa.ErrShape, "the query %v and the value %v must be [batch, time, heads*width]", q.Shape(), c.In(2).Shape())
		}
		byTime := func(i int, role string, heads, some, width int) *oa.Matrix {
			x := shaped(c, i, role, oa.F32, batch, length, heads*some*width)
			return x.Reshape(batch, length, heads, some, width).Permute(1, 0, 2, 3, 4)
		}
		sequences := []*oa.Matrix{
			byTime(0, "the query", keyHeads, group, keyWidth).RepeatInterleave(heads/keyHeads, 2),
			byTime(1, "the key", keyHeads, 1, keyWidth).RepeatInterleave(heads/keyHeads, 2),
			byTime(2, "the value", heads, 1, valueWidth),
		}
		if gated {
			width := keyWidth
			if c.In(decay).Size(2) == heads {
				width = 1
			}
			sequences = append(sequences, byTime(decay, "the decay", heads, 1, width).Exp())
		}
		if delta {
			sequences = append(sequences, byTime(rate, "beta", min(heads, max(c.In(rate).Size(2), 1)), 1, 1))
		}
		state := []*oa.Matrix{shaped(c, past, "the past state", oa.F32, batch, heads, keyWidth, valueWidth)}
		zero := dev.Scalar(state[0], 0)
		results := []*oa.Matrix{dev.Expand(zero, 0, batch, heads, group, valueWidth), dev.Expand(zero, 0, batch, heads, keyWidth, valueWidth)}
		if length > 0 {
			state, results = r.run(c, sequences, state, nil)
		}
		y := dev.MoveAxis(results[0], 0, 1).Scale(cmp.Or(scale, 1/math.Sqrt(float64(keyWidth))))
		kept := cmp.Or(c.In(past), q).DType()
		outputs := []*oa.Matrix{dev.As(y, q.DType()).Reshape(batch, length, heads*group*valueWidth), dev.As(state[0], kept)}
		if c.Wants(2) {
			outputs = append(outputs, dev.As(dev.MoveAxis(results[1], 0, 1), kept))
		}
		c.Return(outputs...)
	}
}
